// Lowers an ONNX model, at one value of each dimension, to a flat list of temper's ops.
//
// Shape inference, constant folding and lowering are one walk over the nodes, because each needs the others:
// a Reshape's shape is a folded constant, and that constant often comes from an earlier node's shape.
#pragma once

#include "graph/ir/lowered_graph.h"
#include "graph/lower/lower_node.h"
#include "graph/onnx/dimensions.h"

namespace temper::graph {

// Once functions are inlined.
constexpr int64_t max_nodes = 200'000;

// A model that is only read for its shapes may have been saved with its weights as inputs.
enum class GraphInputs : uint8_t { may_be_weights, are_data };

// Inlines functions, decompositions, and the taken branch of each If whose condition is a constant, and then
// replaces patterns. Rejects a model that could not run at these sizes, naming the node.
std::unique_ptr<LoweredGraph> lower_graph(const Model& model, const Dimensions& dimensions,
                                          const NodeLowering& lowering, GraphInputs kind);

// Its two halves.
std::unique_ptr<LoweredGraph> lower_nodes(const Model& model, const Dimensions& dimensions,
                                          const NodeLowering& lowering, GraphInputs kind);
void rewrite_graph(LoweredGraph& lowered, const OpTable& ops);

// Rejects a model that would take too long to lower that many times.
void check_lowering_cost(const LoweredGraph& lowered, size_t combinations);

}  // namespace temper::graph
