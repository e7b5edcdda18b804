// The hard cases that attention adds. A random mask hides nothing, so it would never make a kernel skip keys.
#pragma once

#include "measure/checker/hard_cases.h"

namespace temper::measure {

// None, unless the workload is attention alone.
std::vector<HardCase> attention_cases(const Workload& workload, uint64_t seed);

}  // namespace temper::measure
