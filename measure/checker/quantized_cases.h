// The hard cases that quantisation adds. They come from the roles that the schemas give to their inputs, so
// they apply to any chain with a quantised op in it.
#pragma once

#include "measure/checker/hard_cases.h"

namespace temper::measure {

// None, if nothing is quantised. The most telling come first.
std::vector<HardCase> quantized_cases(const Workload& workload, uint64_t seed);

}  // namespace temper::measure
