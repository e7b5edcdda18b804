// The GPU schedules of any op that folds lines of terms: softmax, the normalisations, reductions, and pooling
// with large windows. They differ in who takes a line: a warp, a block, or many blocks.
#pragma once

#include "kernels/gpu/rowwise/lines.h"
#include "schedules/dispatch/strategy.h"
#include "schedules/gpu/varying.h"

namespace temper::inline schedules {

// The stage as lines, for an input of that dtype.
using LinesOf = gpu::Lines (*)(const Stage&, DType);

// It has gpu.block, gpu.warp and gpu.split. Each needs `shared` to hold, and then a condition of its own.
Strategy gpu_lines_strategy(LinesOf lines_of, const Condition& shared = {});

}  // namespace temper::inline schedules
