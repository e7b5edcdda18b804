#include "schedules/reduce/reduce.h"
#include "schedules/rowwise/gpu_lines.h"
#include "schedules/rowwise/rowwise.h"

namespace temper::inline schedules {
namespace {

Obstacle reduces_floats(const Workload& workload, const Target& /*target*/) {
  return is_serial(workload.anchor()) ? "needs floats" : Obstacle();
}

Obstacle reduces_integers(const Workload& workload, const Target& /*target*/) {
  return is_serial(workload.anchor()) ? Obstacle() : "needs integers or booleans";
}

gpu::Lines lines_to_reduce(const Stage& stage, DType dtype) {
  return is_arg_reduction(stage) ? gpu::lines_of(varying(stage, line_shape), dtype)
                                 : gpu::lines_of(varying(stage, reduce_shape), dtype);
}

Strategy reduce_on_gpu() {
  Strategy strategy = gpu_lines_strategy(lines_to_reduce, reduces_floats);
  strategy.when(reduces_integers).add(gpu_serial(), {.plevel = 10});
  return strategy;
}

}  // namespace

Families reduce_families() {
  return {{.name = "reduce",
           .generic = cpu_reduce,
           .strategies = {{"x86", simd_strategy(cpu_reduce, {"reduce_sum", "reduce_mean"})},
                          {"gpu", reduce_on_gpu()}},
           .add_peers = add_reduce_peers},
          {.name = "global_pool",
           .generic = cpu_reduce,
           .strategies = {{"x86", simd_strategy(cpu_reduce, {"global_average_pool"})},
                          {"gpu", gpu_lines_strategy(lines_to_reduce)}},
           .add_peers = add_reduce_peers},
          {.name = "scan",
           .generic = cpu_scan,
           .strategies = {{"x86", simd_strategy(cpu_scan)}, {"gpu", only(gpu_serial())}}}};
}

}  // namespace temper::inline schedules
