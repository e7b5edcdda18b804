// Folds one of temper's ops on constants, while a model is traced.
#pragma once

#include "graph/ir/node_context.h"

namespace temper::graph {

// Null for an op that is too costly to fold, such as a product. The launch's stage may have other dtypes than
// its inputs and `output`, standing in for those that the op does not take.
Evaluator evaluator_of(const OpCall& call, DType output, ConstantFolder& folder);

}  // namespace temper::graph
