#include "kernels/gpu/pool/pool.h"
#include "schedules/pool/pool.h"
#include "schedules/rowwise/gpu_lines.h"

namespace temper::inline schedules {
namespace {

// gpu.window writes no indices.
Obstacle has_large_window(const Workload& workload, const Target& target) {
  if (workload.anchor().outputs.size() > 1) return std::nullopt;
  return has_small_window(workload, target) ? Obstacle() : "needs a window too large for gpu.window";
}

gpu::Lines pooled_lines(const Stage& stage, DType dtype) {
  return gpu::lines_of(varying(stage, pool_shape), dtype);
}

Strategy pool_on_gpu() {
  Strategy strategy = gpu_lines_strategy(pooled_lines, has_large_window);
  strategy.when(has_small_window).add(gpu_pool(), {.plevel = 20});
  return strategy;
}

}  // namespace

Families pool_families() {
  return {{.name = "pool",
           .generic = cpu_pool,
           .strategies = {{"x86", simd_strategy(cpu_pool)}, {"gpu", pool_on_gpu()}},
           .add_peers = add_pool_peers}};
}

}  // namespace temper::inline schedules
