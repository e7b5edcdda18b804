// Packing on a GPU: gives a plan some of its inputs in another order than the caller's.
//
// A constant input is rearranged once, for all the plans that ask for the same order. Any other is rearranged
// in each call, into the workspace, by a kernel that runs before the plan's own.
#pragma once

#include "kernels/gpu/source_writer.h"
#include "schedules/dispatch/implementation.h"

namespace temper::inline schedules {

// An input that is already in the order asked for is read where it is.
Plan with_rearranged_inputs(Plan plan, std::span<const gpu::Varying<gpu::Rearrangement>> rearranged,
                            const Workload& workload, const Target& target, Constants& constants);

}  // namespace temper::inline schedules
