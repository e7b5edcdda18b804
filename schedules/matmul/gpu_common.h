// What the GPU schedules of matrix products have in common, above all the cutting of K among blocks.
#pragma once

#include "kernels/gpu/matmul/matmul.h"
#include "schedules/gpu/model.h"
#include "schedules/gpu/schedule.h"

namespace temper::inline schedules {

gpu::Matmul gpu_matmul_of(const Workload& workload);

// These serve any op that can be put as a product.
using MatmulOf = gpu::Matmul (*)(const Workload&);
Strategy products_on_gpu(MatmulOf matmul_of);
// `suits` says whether tensor cores take the op's dtypes.
Strategy products_on_cuda(MatmulOf matmul_of, const Condition& suits);
Obstacle has_tensor_cores(const Workload& workload, const Target& target);

// With `least_parts`, it has the knob `parts`.
Implementation tiled_schedule(GpuSchedule named, MatmulOf matmul_of, std::optional<int64_t> least_parts);
Implementation mma_schedule(GpuSchedule named, MatmulOf matmul_of);
Implementation streaming_schedule(MatmulOf matmul_of);
Implementation mma_streaming_schedule(MatmulOf matmul_of);

constexpr int64_t most_streamed_rows = 16;

// `parts`, from `least` up. It has only 1 where the output alone fills the GPU.
Knob parts_knob(const gpu::Traits& traits, const MatmulShape& shape, int64_t least);

// What cutting K adds to the time. Infinite where fewer parts would be the same kernel.
double parts_cycles(const gpu::Traits& traits, const MatmulShape& shape, const gpu::Tiling& tile);

}  // namespace temper::inline schedules
