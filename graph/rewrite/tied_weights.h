// A language model's output layer often multiplies by the table that its embeddings are gathered from. The
// gather reads the table as it is stored, so a packed form for the product would be a second copy.
#pragma once

#include "graph/ir/lowered_graph.h"

namespace temper::graph {

// Such a product gets weights=dynamic, if the model is quantised and the table is over a quarter of its
// weights. That saves the copy, and costs a product of many rows some time.
void share_tied_weights(LoweredGraph& lowered);

}  // namespace temper::graph
