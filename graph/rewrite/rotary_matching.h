// Finds rotary embeddings where a model spells them out, and makes each one call of `rotary_embedding`:
//
//   x * cos + concat(-b, a) * sin                       as Hugging Face writes it
//   concat(a * cos - b * sin, b * cos + a * sin)        as the papers do
//   concat(rotary_embedding(x[..., :n]), x[..., n:])    where only a part of each head turns
//
// a and b are the halves of x's rows, or else its even and odd elements, which the concat then interleaves.
#pragma once

#include "graph/ir/lowered_graph.h"
#include "schedules/ops/op_table.h"

namespace temper::graph {

// Says whether the graph has changed. It needs `lowered.reads`.
bool match_rotary_embeddings(LoweredGraph& lowered, const OpTable& ops);

}  // namespace temper::graph
