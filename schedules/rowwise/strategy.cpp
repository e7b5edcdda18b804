#include "schedules/rowwise/gpu_lines.h"
#include "schedules/rowwise/rowwise.h"

namespace temper::inline schedules {
namespace {

Strategy rowwise_on_gpu() {
  Strategy strategy;
  add_gpu_lines(strategy,
                [](const Stage& stage, DType dtype) { return gpu::lines_of(line_shape(stage), dtype); });
  return strategy;
}

}  // namespace

Families rowwise_families() {
  return {{"softmax", cpu_lines, {{"x86", simd_strategy(cpu_lines, {"softmax"})}, {"gpu", rowwise_on_gpu()}}},
          {"normalization", cpu_lines, {{"x86", simd_strategy(cpu_lines)}, {"gpu", rowwise_on_gpu()}}},
          {"lrn", cpu_lines, {{"x86", simd_strategy(cpu_lines)}, {"gpu", only(gpu_lrn())}}},
          {"binarize_pack", cpu_lines, {{"x86", simd_strategy(cpu_lines)}, {"gpu", only(gpu_binarize())}}}};
}

}  // namespace temper::inline schedules
