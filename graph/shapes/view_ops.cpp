// The shapes of the ops that move no data.
#include <algorithm>

#include "core/error.h"
#include "graph/onnx/dimensions.h"
#include "graph/shapes/shape_functions.h"

namespace temper::graph {
namespace {

LoweredNode reshape(const NodeContext& node) {
  const TensorType& x = node.type(0);
  const Integers asked = node.list("shape", 1);
  const auto refuse = [&] { reject("{} can't be given the shape [{}]", x.text(), value_text(asked)); };
  Shape shape = asked;
  int64_t known = 1;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] == 0 && node.get<int64_t>("allowzero", 0) == 0) {
      if (axis >= x.shape.size()) refuse();
      shape[axis] = x.shape[axis];
    }
    if (shape[axis] < -1) refuse();
    if (shape[axis] != -1) known = size_product(known, shape[axis]);
  }
  const auto open = std::ranges::count(shape, -1);
  if (open == 0 ? known != x.elements() : open > 1 || known == 0 || x.elements() % known != 0) refuse();
  if (open == 1) *std::ranges::find(shape, -1) = x.elements() / known;
  return view_as(node, shape);
}

LoweredNode flatten(const NodeContext& node) {
  const std::span sizes(node.shape(0));
  const int64_t axis = node.get<int64_t>("axis", 1) == std::ssize(sizes) ? std::ssize(sizes) : node.axis(1);
  return view_as(node, {product(sizes.first(axis)), product(sizes.subspan(axis))});
}

LoweredNode squeeze(const NodeContext& node) {
  const Integers given = node.list("axes", 1);
  Shape shape = node.shape(0);
  if (given.empty()) std::erase(shape, 1);
  for (const int64_t named : given) {
    const int64_t axis = normalised_axis("axes", named, node.type(0));
    if (node.shape(0)[axis] != 1)
      reject("axis {} of {} can't be squeezed, as its size is not 1", axis, node.type(0).text());
    shape[axis] = -1;
  }
  std::erase(shape, -1);
  return view_as(node, shape);
}

LoweredNode unsqueeze(const NodeContext& node) {
  const Integers axes = node.list("axes", 1);
  const int64_t rank = std::ssize(node.shape(0)) + std::ssize(axes);
  if (rank > static_cast<int64_t>(max_rank))
    throw CannotInfer(fmt::format("it gives over {} axes", max_rank));
  Shape shape(rank, -1);
  for (const int64_t axis : axes) {
    if (axis < -rank || axis >= rank || std::exchange(shape[axis < 0 ? axis + rank : axis], 1) == 1)
      reject("axes is {}, but must be different axes of the output, which has {}", value_text(axes), rank);
  }
  for (const int64_t size : node.shape(0)) *std::ranges::find(shape, -1) = size;
  return view_as(node, shape);
}

LoweredNode dropout(const NodeContext& node) {
  const bool is_training = node.has(2) && (!node.tensor(2).is_constant || node.scalar(2) != 0);
  LoweredNode result = is_training ? same_type(node) : view_as(node, node.shape(0));
  result.is_random = is_training;
  if (is_training) result.reason = "its training_mode must be a constant false";
  result.outputs.push_back({node.shape(0), node.opset < 10 ? node.dtype(0) : DType::boolean});
  return result;
}

// temper's own, for decompositions: the halves of some bytes, in a flat list.
LoweredNode nibbles(const NodeContext& node) {
  if (node.dtype(0) != DType::u8) reject("x is {}, but must be u8", name_of(node.dtype(0)));
  LoweredNode result = view_as(node, {2 * node.type(0).elements()});
  result.outputs[0].dtype = DType::u4;
  return result;
}

}  // namespace

ShapeFunctions view_ops() {
  return {{"Dropout", dropout}, {"Flatten", flatten},     {"Reshape", reshape},
          {"Squeeze", squeeze}, {"Unsqueeze", unsqueeze}, {"temper.Nibbles", nibbles}};
}

}  // namespace temper::graph
