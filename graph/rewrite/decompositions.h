// Decomposes ONNX ops that have no kernel, such as Pad and Einsum, into ops that have, as a model's own
// functions do. They then run on every target, and fold exactly.
#pragma once

#include "graph/ir/node_context.h"

namespace temper::graph {

// The opset that the nodes of a decomposition are written in.
constexpr int decomposition_opset = 23;

// A graph that takes the node's inputs and gives its first output. Nothing if the op, or this form of it, has
// none. Rejects a node whose inputs don't fit it.
std::optional<Graph> decompose(const NodeContext& node);

}  // namespace temper::graph
