// Turns what a model works out from its sizes into run-time values, before any rewrite can build them in.
#pragma once

#include "graph/sizes/size_trace.h"

namespace temper::graph {

struct SizeInputs {
  std::vector<SizeTensor> tensors;  // They follow the model's own inputs.
  std::set<SizeGuard> guards;
};

// Whether two lowerings differ only in their numbers.
bool have_same_operations(const LoweredGraph& left, const LoweredGraph& right);

// There is a lowering for each of the fitter's points, and none is rewritten yet. In each, the shapes and
// ranges that vary become inputs, and the ops that were folded from those are run. Throws Unfit.
SizeInputs make_sizes_inputs(std::span<const std::unique_ptr<LoweredGraph>> samples, FormulaFitter& fitter);

}  // namespace temper::graph
