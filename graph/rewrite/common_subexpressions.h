// Common subexpression elimination. Fused ops are decomposed one at a time, and some exporters write each
// layer by itself, so a model may work out one mask, or one table of cosines, again for every layer.
#pragma once

#include "graph/ir/lowered_graph.h"

namespace temper::graph {

// What reads a call that repeats an earlier one now reads that one. The repeat is only marked, and is left
// out once the reads are counted. This must come before they first are, which drops the outputs that nothing
// reads.
void merge_common_subexpressions(LoweredGraph& lowered);

}  // namespace temper::graph
