// What the CPU schedules of matrix products have in common.
#pragma once

#include "kernels/cpu/matmul/partition.h"
#include "schedules/cpu/common.h"
#include "schedules/matmul/matmul.h"

namespace temper::inline schedules {

// `split`, which says how a matrix is cut into tasks.
void add_split_knob(Space& space);
cpu::Split split_of(const Knobs& knobs);  // By columns, if there is no such knob.

// The steps that are left once a kernel has added a bias for each column, even one of 16 bits.
Program steps_after_bias(const Workload& workload);

cpu::Matmul matmul_of(const Workload& workload, const Knobs& knobs);

// For a kernel on a `cpu::MatmulPartition`.
std::optional<KernelSizes> matmul_sizes(const Workload& workload);

// Whether it has constant f32 weights that are too large for a model to keep in cache. Their panels are the
// same for any number of rows, so that a model holds them once.
bool has_large_f32_weights(const Workload& workload);

}  // namespace temper::inline schedules
