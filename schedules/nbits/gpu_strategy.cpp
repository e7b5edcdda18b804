#include <algorithm>
#include <utility>

#include "kernels/gpu/nbits/blocked.h"
#include "schedules/injective/gpu.h"
#include "schedules/matmul/gpu_common.h"
#include "schedules/nbits/gpu.h"
#include "schedules/nbits/schemas.h"
#include "schedules/ops/fusion.h"

namespace temper::inline schedules {
namespace {

// The kernels keep x as it is, even where they may quantise it.
gpu::Matmul gpu_nbits_matmul(const Workload& workload) {
  const NbitsShape shape = nbits_shape(workload.anchor());
  const size_t weights_inputs = shape.w.has_zero_points ? 3 : 2;
  const auto is_of_weights = [&](size_t input) { return input >= 1 && input <= weights_inputs; };
  return {.shape = {.m = shape.m,
                    .n = shape.w.lines,
                    .k = shape.k,
                    .a = {.line_stride = shape.k, .depth_stride = 1, .dtype = shape.x},
                    .b = {.dtype = shape.w.dtype}},
          .after = fusion_of(workload).after,
          .constant_weights =
              std::cmp_equal(std::ranges::count_if(constant_inputs(workload), is_of_weights), weights_inputs),
          .rearranged = gpu::depth_last_inputs(shape.w),
          .blocked = shape.w};
}

// The integers less their zero points must be exact in 16 bits, and the terms of one mma must share a scale.
Obstacle suits_nbits_mma(const Workload& workload, const Target& target) {
  if (auto obstacle = has_tensor_cores(workload, target)) return obstacle;
  const NbitsShape shape = nbits_shape(workload.anchor());
  if (size_of(shape.x) == 2 && !is_float(shape.w.zero_point_dtype) && gpu::scale_run(shape.w) >= 16)
    return std::nullopt;
  return "needs x in f16 or bf16, zero points that are integers, and blocks that are multiples of 16";
}

gpu::Source gather_quantized_source(const Workload& workload, const gpu::Platform& platform,
                                    gpu::MapKnobs knobs) {
  return gpu::gather_quantized(platform, gather_quantized_shape(workload.anchor()), varying_after(workload),
                               knobs);
}

}  // namespace

Family with_nbits_gpu_strategies(Family family) {
  if (family.name == "gather_quantized") {
    family.strategies["gpu"] = only(gpu_map(gather_quantized_source));
  } else {
    family.strategies["gpu"] = products_on_gpu(gpu_nbits_matmul);
    family.strategies["cuda"] = products_on_cuda(gpu_nbits_matmul, suits_nbits_mma);
  }
  return family;
}

}  // namespace temper::inline schedules
