// The shapes of the ops that temper has no schema for, and of the forms of its own ops that it does not run.
#pragma once

#include "graph/ir/node_context.h"

namespace temper::graph {

using ShapeFunction = LoweredNode (*)(const NodeContext&);
using ShapeFunctions = std::map<std::string, ShapeFunction, std::less<>>;

// Null if there is none.
ShapeFunction find_shape_function(std::string_view op);

ShapeFunctions view_ops();      // Reshape and the like.
ShapeFunctions constant_ops();  // What shape arithmetic is made of.
ShapeFunctions image_ops();     // Convolutions, and others with spatial axes.
ShapeFunctions other_ops();     // The rest of ONNX's own.
ShapeFunctions contrib_ops();   // ONNX Runtime's.

LoweredNode with_output(Shape shape, DType dtype, Evaluator evaluator = nullptr);

// Gives the first input's type.
LoweredNode same_type(const NodeContext& node);

// The first input's memory in another shape.
LoweredNode view_as(const NodeContext& node, Shape shape);

LoweredNode convolution(const NodeContext& node);

// A Resize's sizes or scales for all of x's axes, from those for the axes that it names.
Reals resize_amounts(const NodeContext& node, bool are_sizes);

// By NumPy's rules. Each rejects shapes that don't go together.
Shape broadcast_shape(const Shape& left, const Shape& right);
Shape product_shape(const Shape& left, const Shape& right);

Shape tiled_shape(const NodeContext& node);
inline Integers pads_of(const NodeContext& node) {
  return node.list(node.opset < 2 ? "paddings" : "pads", 1);
}

// The axes that an op's list names, counted from 0. If it is empty, all of x's.
Integers axes_or_all(Integers axes, const TensorType& x);

}  // namespace temper::graph
