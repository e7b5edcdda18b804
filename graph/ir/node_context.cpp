#include "graph/ir/node_context.h"

#include "core/error.h"
#include "schedules/ops/geometry.h"

namespace temper::graph {

const TensorInfo& NodeContext::tensor(size_t input) const {
  if (!has(input)) reject("input {} is missing", input + 1);
  return *inputs[input];
}

const Shape& NodeContext::shape(size_t input, size_t least_rank) const {
  if (type(input).shape.size() < least_rank)
    reject("input {} is {}, but must have at least {} axes", input + 1, type(input).text(), least_rank);
  return type(input).shape;
}

double NodeContext::scalar(size_t input) const {
  if (type(input).elements() != 1)
    reject("input {} is {}, but must be one number", input + 1, type(input).text());
  return numbers(input).front();
}

Integers NodeContext::list(std::string_view attribute, size_t input) const {
  return has(input) ? integers(input) : get<Integers>(attribute, Integers{});
}

int64_t NodeContext::axis(int64_t fallback) const {
  return normalised_axis("axis", get<int64_t>("axis", fallback), type(0));
}

void NodeContext::reject_attribute(std::string_view attribute) {
  reject("attribute {} is missing, or of the wrong type", attribute);
}

}  // namespace temper::graph
