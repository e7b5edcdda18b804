// Rewrites a split as one slice for each output. A slice can be folded, left out if nothing reads it, and
// fused into its reader, which then needs no copy at all. Where that comes to nothing and every part is
// copied, fusion takes the split again, since it does the same copies in one call.
#pragma once

#include "graph/ir/node_context.h"
#include "schedules/ops/op_table.h"

namespace temper::graph {

std::vector<OpCall> slices_of(const OpCall& split, const OpTable& ops);

}  // namespace temper::graph
