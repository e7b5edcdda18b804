// Constant folding for the ops that have a schema: it computes one of them on constant inputs while a model
// is lowered.
#pragma once

#include "graph/ir/node_context.h"

namespace temper::graph {

// Null for an op that is too costly to fold, such as a product. The call may have dtypes that the op's
// kernels don't take.
Evaluator evaluator_of(const OpCall& call, ConstantFolder& folder);

}  // namespace temper::graph
