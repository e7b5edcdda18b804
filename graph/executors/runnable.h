// Finds all that keeps a model from running, so that its user hears of it in one message and not an op at a
// time.
#pragma once

#include "graph/ir/lowered_graph.h"
#include "graph/lower/lower_node.h"

namespace temper::graph {

// Rejects a graph with too many inputs or outputs, or with no output.
void check_ports(const Graph& graph);

// Rejects a model whose outputs need a node that temper can't run, listing every such op or form with its
// count.
void check_runnable(const LoweredGraph& lowered, const NodeLowering& lowering);

}  // namespace temper::graph
