// Shape inference for the ONNX ops that temper has no schema for.
//
// An op with a schema has no function here: the schema gives its shapes, whether or not a kernel takes that
// use of it. These ops are views, constants, ops that are decomposed into others, and ops that temper can't
// run but that `import` must see past. They share the schemas' geometry (schedules/ops/geometry.h).
#pragma once

#include "graph/ir/node_context.h"
#include "schedules/ops/geometry.h"

namespace temper::graph {

using ShapeFunction = LoweredNode (*)(const NodeContext&);
using ShapeFunctions = std::map<std::string, ShapeFunction, std::less<>>;

// Null if there is none.
ShapeFunction find_shape_function(std::string_view op);

ShapeFunctions view_ops();       // Reshape and the like.
ShapeFunctions constant_ops();   // Shape, Range and others that shape arithmetic folds.
ShapeFunctions image_ops();      // Those with spatial axes.
ShapeFunctions other_ops();      // The rest of ONNX's own.
ShapeFunctions quantized_ops();  // Those of 8-bit models.
ShapeFunctions contrib_ops();    // ONNX Runtime's.

// A node with one output.
LoweredNode with_output(Shape shape, DType dtype, Evaluator evaluator = nullptr);

// The output has the first input's type.
LoweredNode same_type(const NodeContext& node);

// The output is the first input's memory in another shape.
LoweredNode view_as(const NodeContext& node, Shape shape);

LoweredNode convolution(const NodeContext& node);

// What the node's windows make of an NCHW image. `weights` is an input's number; they give the window's size.
Shape windowed_shape(const NodeContext& node, const TensorType& image, int64_t channels,
                     const Integers& kernel);
Shape convolved_shape(const NodeContext& node, const TensorType& image, size_t weights);

// The window on each spatial axis of an image, by the node's attributes, with its pads and its output size.
std::vector<PoolAxis> sliding_windows(const NodeContext& node, const TensorType& image,
                                      const Integers& kernel);

// Of an STFT.
int64_t frame_length_of(const NodeContext& node);

// The dtype whose code the attribute has.
DType dtype_attribute_or(const NodeContext& node, const char* name, DType fallback);

// `broadcast` and `product_shape`, but they reject shapes that don't go together.
Shape checked_broadcast(const Shape& left, const Shape& right);
Shape checked_product(const Shape& left, const Shape& right);

inline Integers pads_of(const NodeContext& node) {
  return node.list(node.opset < 2 ? "paddings" : "pads", 1);
}

// The axes that an op's list names, counted from 0. If it is empty, all of x's.
Integers axes_or_all(const Integers& axes, const TensorType& x);

// An Einsum's equation, such as `bij,bjk->bik`.
// Each string has a label for each axis. Those that "..." stands for are characters that are no letters.
struct EinsumEquation {
  Names inputs;
  std::string output;
  std::map<char, int64_t> sizes;  // An input may have 1 instead.
};

// Rejects one that does not fit the node's inputs.
EinsumEquation einsum_equation(const NodeContext& node);

}  // namespace temper::graph
