// The shapes of the ops that temper has no schema for, and of the forms of its own ops that it does not run.
#pragma once

#include "graph/lower/site.h"

namespace temper::graph {

using Rule = Outcome (*)(const Site&);
using Rules = std::map<std::string, Rule, std::less<>>;

// Null if there is none.
Rule find_rule(std::string_view op);

Rules view_rules();     // Reshape and the like.
Rules folding_rules();  // What shape arithmetic is made of.
Rules image_rules();    // Convolutions, and others with spatial axes.
Rules tensor_rules();   // The rest of ONNX's own.
Rules contrib_rules();  // ONNX Runtime's.

Outcome giving(Shape shape, DType dtype, Formula formula = nullptr);

// Gives the first input's type.
Outcome same_type(const Site& site);

// The first input's memory in another shape.
Outcome view_as(const Site& site, Shape shape);

Outcome convolution(const Site& site);

// A Resize's sizes or scales for all of x's axes, from those for the axes that it names.
Reals resize_amounts(const Site& site, bool are_sizes);

// By NumPy's rules. Each rejects shapes that don't go together.
Shape broadcast_shape(const Shape& left, const Shape& right);
Shape product_shape(const Shape& left, const Shape& right);

Shape tiled_shape(const Site& site);
inline Integers pads_of(const Site& site) { return site.list(site.opset < 2 ? "paddings" : "pads", 1); }

// The axes that an op's list names, counted from 0. If it is empty, all of x's.
Integers axes_or_all(Integers axes, const TensorType& x);

}  // namespace temper::graph
