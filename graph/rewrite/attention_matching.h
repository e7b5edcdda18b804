// Finds attention where a model spells it out, and makes it one call of the op `attention`:
//
//   batch_matmul(Q, K) > [factors] > [tanh > factors] > [masks] > softmax > [nan_to_zero] > batch_matmul(V)
//
// A mask is added, or is the condition of a `where`, and there may be casts anywhere. Several masks become
// one. The call reads what the products read: view_folding.h then takes in the transposes, factors and
// repeats before them.
#pragma once

#include "graph/ir/lowered_graph.h"
#include "schedules/ops/op_table.h"

namespace temper::graph {

// Says whether the graph has changed. It needs `lowered.reads`.
bool match_attention(LoweredGraph& lowered, const OpTable& ops);

}  // namespace temper::graph
