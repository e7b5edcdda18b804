#include "graph/shapes/shape_functions.h"

#include <numeric>

#include "core/error.h"
#include "graph/onnx/dimensions.h"

namespace temper::graph {

ShapeFunction find_shape_function(std::string_view op) {
  static const ShapeFunctions functions = [] {
    ShapeFunctions all;
    for (const auto some : {view_ops, constant_ops, image_ops, other_ops, contrib_ops}) all.merge(some());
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

Shape tiled_shape(const NodeContext& node) {
  const Integers repeats = node.integers(1);
  Shape shape = node.shape(0);
  if (repeats.size() != shape.size() || node.has(2)) {
    reject("repeats is {}, but must have a count for each axis of {}", value_text(repeats),
           node.type(0).text());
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
