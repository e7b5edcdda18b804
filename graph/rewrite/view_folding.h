// Lets attention and the ops around it read and write their heads where they lie, with no copy between them
// and the projections.
//
//   - The transposes and slices before `attention`, `rotary_embedding` or `append` become its strides, and an
//     offset into the tensor that it reads (TensorInfo::offset).
//   - Repeated heads of keys and values become grouped queries.
//   - A constant factor on the queries or the keys becomes part of the scale.
//   - The transpose that joins the heads again becomes `transpose_y`.
//
// Other rewrites take a view for the whole of its storage, so they must come before this one. It may be run
// again.
#pragma once

#include "graph/ir/lowered_graph.h"
#include "schedules/ops/op_table.h"

namespace temper::graph {

// Says whether the graph has changed. It needs `lowered.reads`.
bool fold_views(LoweredGraph& lowered, const OpTable& ops);

}  // namespace temper::graph
