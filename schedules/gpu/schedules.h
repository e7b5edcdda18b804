// The GPU implementations and their conditions. All but the libraries and the tensor cores serve both
// vendors.
#pragma once

#include "schedules/dispatch/strategy.h"

namespace temper::inline schedules {

using Obstacle = std::optional<std::string>;

Implementation gpu_map();
Implementation gpu_transpose();
Obstacle turns_its_input(const Workload& workload, const Target& target);

Implementation gpu_warp_lines();
Implementation gpu_block_lines();
Implementation gpu_split_lines();
Obstacle has_short_lines(const Workload& workload, const Target& target);
Obstacle has_few_long_lines(const Workload& workload, const Target& target);

Implementation gpu_serial();
Obstacle reduces_integers(const Workload& workload, const Target& target);
Condition on_floats(Condition condition);

Implementation gpu_pool();
Implementation gpu_lrn();
Obstacle has_small_window(const Workload& workload, const Target& target);
Condition with_large_window(Condition condition);

Implementation gpu_tiled();
Implementation gpu_split_k();
Obstacle has_few_long_tiles(const Workload& workload, const Target& target);

Implementation gpu_streaming();
Implementation gpu_mma_streaming();
Obstacle is_narrow_product(const Workload& workload, const Target& target);
Obstacle suits_mma_streaming(const Workload& workload, const Target& target);

Implementation gpu_mma();
Implementation gpu_wgmma();
Obstacle suits_mma(const Workload& workload, const Target& target);
Obstacle suits_wgmma(const Workload& workload, const Target& target);

Implementation cublas_matmul();
Implementation cublaslt_matmul();
Implementation rocblas_matmul();
Obstacle suits_cublas(const Workload& workload, const Target& target);
Obstacle suits_cublaslt(const Workload& workload, const Target& target);
Obstacle suits_rocblas(const Workload& workload, const Target& target);

}  // namespace temper::inline schedules
