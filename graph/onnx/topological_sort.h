// Puts a graph's nodes in an order in which they can run.
#pragma once

#include "graph/onnx/model.h"

namespace temper::graph {

// Moves each node after those whose outputs it reads, and otherwise keeps the order. ONNX asks for that of a
// file, but runtimes don't, so tools that edit models often append their nodes. Rejects a cycle.
void sort_nodes(std::vector<Node>& nodes);

}  // namespace temper::graph
