// The machine's ceilings: how fast it can do a workload's arithmetic, or copy its bytes, and nothing else.
// They are timed beside candidates to show how far those are from the limit, and to notice one that skips
// work.
#pragma once

#include "measure/problem.h"

namespace temper::measure {

// On a GPU: the driver's copy of half the workload's bytes, which reads and writes as much as the workload
// must.
constexpr const char* copy_peer = "copy";

// On a CPU: as many FLOPs as the workload has, in nothing but multiply-adds, on all the threads.
constexpr const char* fma_ceiling = "ceiling:fma";

// The same in dot products of pairs of bf16, for a product that this processor could compute with those.
constexpr const char* bf16_ceiling = "ceiling:bf16";

// And in VNNI's dot products of four bytes.
constexpr const char* int8_ceiling = "ceiling:int8";

inline bool is_arithmetic_ceiling(std::string_view name) {
  return name == fma_ceiling || name == bf16_ceiling || name == int8_ceiling;
}

// Which of those bounds the workload on this machine's CPU. Null if neither does: its FLOPs are only a
// convention, or the processor may have faster instructions for its dtype.
const char* arithmetic_ceiling_of(const Workload& workload);

// The same for a kernel that uses only vectors, as temper's own do. A library may pass it with AMX.
const char* vector_ceiling_of(const Workload& workload);

// The least time that this machine could take, with its best instructions, the target's threads, and all
// tensors in L1. It is 0 for a GPU. The first call measures the machine, for a few milliseconds.
double ceiling_seconds(const Workload& workload, Device& device, const Target& target);

// The rates that are shown for that time, as a share of this machine's: above 1 they call for a remark.
double share_of_ceiling(const Workload& workload, double seconds, Device& device, const Target& target);

// Null if the name is none of these.
std::unique_ptr<Runnable> build_ceiling(std::string_view name, Cost cost, Device& device,
                                        const Target& target);

}  // namespace temper::measure
