#include "graph/lower/rules.h"

#include <numeric>

#include "core/error.h"
#include "graph/onnx/dimensions.h"

namespace temper::graph {

Rule find_rule(std::string_view op) {
  static const Rules rules = [] {
    Rules all;
    for (const auto some : {view_rules, folding_rules, image_rules, tensor_rules, contrib_rules})
      all.merge(some());
    return all;
  }();
  const auto found = rules.find(op);
  return found == rules.end() ? nullptr : found->second;
}

Outcome giving(Shape shape, DType dtype, Formula formula) {
  return {.outputs = {{std::move(shape), dtype}}, .formulas = {std::move(formula)}};
}

Outcome same_type(const Site& site) { return giving(site.shape(0), site.dtype(0)); }

Outcome view_as(const Site& site, Shape shape) {
  Outcome outcome = giving(std::move(shape), site.dtype(0));
  outcome.is_view = true;
  outcome.inputs_read = 1;
  return outcome;
}

Shape broadcast_shape(const Shape& left, const Shape& right) {
  const auto shape = broadcast(left, right);
  if (!shape) reject("{} and {} don't broadcast", shape_text(left), shape_text(right));
  return *shape;
}

Shape product_shape(const Shape& left, const Shape& right) {
  const auto batch = [](const Shape& shape) {
    return Shape(shape.begin(), shape.end() - (shape.size() > 1 ? 2 : 1));
  };
  if (left.empty() || right.empty() || left.back() != right[batch(right).size()])
    reject("{} can't be multiplied by {}", shape_text(left), shape_text(right));
  Shape shape = broadcast_shape(batch(left), batch(right));
  if (left.size() > 1) shape.push_back(left[left.size() - 2]);
  if (right.size() > 1) shape.push_back(right.back());
  return shape;
}

Shape tiled_shape(const Site& site) {
  const Integers repeats = site.integers(1);
  Shape shape = site.shape(0);
  if (repeats.size() != shape.size() || site.has(2)) {
    reject("repeats is {}, but must have a count for each axis of {}", value_text(repeats),
           site.type(0).text());
  }
  for (size_t axis = 0; axis < shape.size(); ++axis) shape[axis] = size_product(shape[axis], repeats[axis]);
  return shape;
}

Integers axes_or_all(Integers axes, const TensorType& x) {
  if (axes.empty()) {
    axes.resize(x.shape.size());
    std::iota(axes.begin(), axes.end(), 0);
  }
  for (int64_t& axis : axes) axis = normalised_axis("axes", axis, x);
  return axes;
}

}  // namespace temper::graph
