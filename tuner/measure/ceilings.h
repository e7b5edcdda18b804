// What a fixture builds besides candidates, only to be timed beside them.
#pragma once

#include "tuner/problem.h"

namespace temper {

// On a GPU: the driver's copy of half the workload's bytes, which reads and writes as much as the workload
// must.
constexpr const char* copy_peer = "copy";

// On a CPU: as many FLOPs as the workload has, in nothing but multiply-adds, on all the threads.
constexpr const char* fma_ceiling = "ceiling:fma";

// Null if the name is neither of these.
std::unique_ptr<Runnable> build_ceiling(std::string_view name, Cost cost, Device& device,
                                        const Target& target);

}  // namespace temper
