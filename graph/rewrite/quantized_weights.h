// Keeps quantised weights in their integers where the data is float. A model says that with a
// DequantizeLinear of constants, which would otherwise be worked out as it loads, at up to eight times the
// size.
#pragma once

#include "graph/ir/lowered_graph.h"
#include "schedules/ops/op_table.h"

namespace temper::graph {

// A dense on such weights becomes nbits_dense, and a gather of their rows gather_quantized. Scales that a
// kernel can't take, such as those in blocks along N, leave the node as it is. Says whether it changed
// the graph, and so left `lowered.reads` out of date.
bool use_quantized_weights(LoweredGraph& lowered, const OpTable& ops);

}  // namespace temper::graph
