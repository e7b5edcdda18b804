// Folds the ops around a convolution into it, so that they cost nothing when the model runs.
//
// Only the graph changes here. The new weights are constants with recipes, which kernels work out as the
// model loads. So no weight is read for an import, and one that is replaced later is folded again.
#pragma once

#include "graph/ir/lowered_graph.h"
#include "schedules/ops/op_table.h"

namespace temper::graph {

// Each says whether it changed the graph, and so left `lowered.reads` out of date.

// A border of zeros, or of the zero point, before a convolution becomes its pads.
bool fold_pads(LoweredGraph& lowered);

// Arithmetic after a convolution with one constant for each channel, which is what a batch normalisation
// comes to, goes into its weights and bias. It needs `lowered.reads`.
bool fold_channel_arithmetic(LoweredGraph& lowered, const OpTable& ops);

}  // namespace temper::graph
