// What the shapes and the decompositions of quantised ops both need to know of a node.
#pragma once

#include "graph/ir/node_context.h"
#include "kernels/shapes/quantized.h"

namespace temper::graph {

// Where a product or a convolution of integers has its operands. Every op orders them in a way of its own.
QuantizedInputs quantized_inputs_of(const NodeContext& node);

// ONNX Runtime's optimiser turns image ops into ones that take and give NHWC.
bool has_channels_last(const NodeContext& node);

}  // namespace temper::graph
