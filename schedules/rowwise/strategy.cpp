#include "schedules/rowwise/gpu_lines.h"
#include "schedules/rowwise/rowwise.h"

namespace temper::inline schedules {

Families rowwise_families() {
  const Strategy on_gpu = gpu_lines_strategy(
      [](const Stage& stage, DType dtype) { return gpu::lines_of(varying(stage, line_shape), dtype); });
  return {{.name = "softmax",
           .generic = cpu_lines,
           .strategies = {{"x86", simd_strategy(cpu_lines, {"softmax"})}, {"gpu", on_gpu}},
           .add_peers = add_rowwise_peers},
          {.name = "normalization",
           .generic = cpu_lines,
           .strategies = {{"x86", simd_strategy(cpu_lines)}, {"gpu", on_gpu}},
           .add_peers = add_rowwise_peers},
          {.name = "lrn",
           .generic = cpu_lines,
           .strategies = {{"x86", simd_strategy(cpu_lines)}, {"gpu", only(gpu_lrn())}},
           .add_peers = add_rowwise_peers},
          {.name = "binarize_pack",
           .generic = cpu_lines,
           .strategies = {{"x86", simd_strategy(cpu_lines)}, {"gpu", only(gpu_binarize())}}}};
}

}  // namespace temper::inline schedules
