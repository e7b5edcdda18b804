// Extents at call time: a plan that was prepared for one workload computes smaller ones too, so that a range
// of sizes needs only one.
//
// An implementation opts in by giving `kernel_sizes`. That splits the numbers which its kernel takes from a
// workload's shapes into extents, such as a count of rows, which a call may lower, and the rest, which are
// built into the plan. Two workloads that agree on the rest can share the larger one's plan. Without it, as
// for libraries, plugins and GPU kernels, each size has a plan of its own.
#pragma once

#include "schedules/dispatch/implementation.h"

namespace temper::inline schedules {

// What a call of one plan is given, to compute the workload that it was prepared for and a smaller one.
struct SharedExtents {
  Integers prepared;
  Integers smaller;
};

// Nothing, unless the implementation's plan for the first pass can compute the second too.
std::optional<SharedExtents> shared_extents(const Implementation& implementation, const Workload& prepared,
                                            const Workload& smaller);

// These two add to `KernelSizes::fixed`.

// Where each element of a row-major walk over `shape` lies under `strides`, but not how long the walk is.
void fix_walk(Integers& fixed, const Shape& shape, const Shape& strides);

// What the programs of a pass do at each element, but not how many elements there are.
void fix_fusion(Integers& fixed, const Workload& pass);

}  // namespace temper::inline schedules
