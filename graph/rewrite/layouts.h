// Chooses a layout for each image in a model. The model's inputs and outputs stay as they are declared.
//
// ONNX's image ops are defined on NCHW, so exporters from channels-last frameworks wrap them in Transposes.
// What such a Transpose gives is already in memory, as NHWC. The pass follows those images through the ops
// that take any layout, which makes regions of the graph. A region runs channels-last if the Transposes that
// then move no data would have cost more than the reorders that its other inputs and readers then need.
#pragma once

#include "graph/ir/lowered_graph.h"
#include "schedules/ops/op_table.h"

namespace temper::graph {

// It needs `lowered.reads`. Says whether it changed the graph, and so left those out of date.
bool assign_layouts(LoweredGraph& lowered, const OpTable& ops);

}  // namespace temper::graph
