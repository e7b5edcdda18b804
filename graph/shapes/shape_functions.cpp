#include "graph/shapes/shape_functions.h"

#include "core/error.h"

namespace temper::graph {

ShapeFunction find_shape_function(std::string_view op) {
  static const ShapeFunctions functions = [] {
    ShapeFunctions all;
    for (const auto some : {view_ops, constant_ops, image_ops, other_ops, quantized_ops, contrib_ops})
      all.merge(some());
    return all;
  }();
  const auto found = functions.find(op);
  return found == functions.end() ? nullptr : found->second;
}

LoweredNode with_output(Shape shape, DType dtype, Evaluator evaluator) {
  return {.outputs = {{std::move(shape), dtype}}, .evaluators = {std::move(evaluator)}};
}

LoweredNode same_type(const NodeContext& node) { return with_output(node.shape(0), node.dtype(0)); }

LoweredNode view_as(const NodeContext& node, Shape shape) {
  LoweredNode result = with_output(std::move(shape), node.dtype(0));
  result.is_view = true;
  result.inputs_read = 1;
  return result;
}

Shape checked_broadcast(const Shape& left, const Shape& right) {
  const auto shape = broadcast(left, right);
  if (!shape) reject("{} and {} don't broadcast", shape_text(left), shape_text(right));
  return *shape;
}

Shape checked_product(const Shape& left, const Shape& right) {
  const auto shape = product_shape(left, right);
  if (!shape) reject("{} can't be multiplied by {}", shape_text(left), shape_text(right));
  return *shape;
}

Integers axes_or_all(const Integers& axes, const TensorType& x) {
  return axes.empty() ? plain_order(x.shape.size()) : normalised_axes(axes, x);
}

}  // namespace temper::graph
