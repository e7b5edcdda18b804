#include "graph/decompose/decompositions.h"

#include <algorithm>

#include "core/error.h"
#include "core/text.h"

namespace temper::graph {

void check_form(const NodeContext& node, size_t inputs, std::string_view attributes) {
  for (size_t input = inputs; input < node.inputs.size(); ++input) {
    if (node.has(input)) throw CannotInfer(fmt::format("temper lacks its input {}", input + 1));
  }
  const Names known = words(attributes);
  for (const auto& [name, attribute] : node.onnx->attributes) {
    if (std::ranges::count(known, name) == 0)
      throw CannotInfer("temper lacks its attribute " + printable(name));
  }
}

bool names_output(const NodeContext& node, size_t output) {
  return output < node.onnx->outputs.size() && !node.onnx->outputs[output].empty();
}

Symbol one_for_each_entry(const NodeContext& node, size_t input, int64_t batch, const GraphBuilder& b) {
  if (!is_integer(node.dtype(input)) || node.type(input).elements() != batch) {
    reject("input {} is {}, but must have an integer for each entry of a batch of {}", input + 1,
           node.type(input).text(), batch);
  }
  return node.shape(input).size() == 1 ? b.input(input) : b.input(input).reshaped({batch});
}

}  // namespace temper::graph
