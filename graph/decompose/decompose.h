// Decomposes ONNX ops that have no kernel, such as Einsum and LSTM, into ops that have, as a model's own
// functions do. They then run on every target, fuse with their neighbours, and fold exactly.
#pragma once

#include "graph/ir/node_context.h"

namespace temper::graph {

// The opset that the nodes of a decomposition are written in.
constexpr int decomposition_opset = 23;

// In a decomposition, the node "temper.NAME" is temper's op of that name, with its inputs and attributes.
constexpr std::string_view own_domain = "temper.";

struct Decomposed {
  std::optional<Graph> parts;  // It takes the node's inputs, and gives its outputs.
  std::string reason;          // Why there are none, if this form of the op has no decomposition.
};

// Whether any form of the op has one.
bool has_decomposition(std::string_view op);

// Into at most that many nodes. Rejects a node whose inputs don't fit it.
Decomposed decompose(const NodeContext& node, int64_t most_nodes);

}  // namespace temper::graph
