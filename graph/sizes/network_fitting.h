// Makes one sized network of a model's variants at the sample points.
#pragma once

#include "graph/sizes/caches.h"
#include "graph/sizes/formula_fitter.h"

namespace temper::graph {

// The variants' inputs end with those of `size_tensors`. Its guards are left to the caller. Throws Unfit.
SizedNetwork fit_network(std::span<const NetworkVariant> samples, std::span<const SizeTensor> size_tensors,
                         std::span<const CachePorts> caches, FormulaFitter& fitter, const OpTable& ops);

}  // namespace temper::graph
