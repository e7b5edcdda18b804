// Finds the ops that exporters spell out in small ones: layer and RMS normalisation, gelu, swish and
// nan_to_zero.
#pragma once

#include "graph/ir/lowered_graph.h"

namespace temper::graph {

// The last node of each spelling becomes the whole op, on the spelling's input. The others are only marked,
// and still run if something else reads them.
void replace_patterns(LoweredGraph& lowered, const OpTable& ops);

}  // namespace temper::graph
