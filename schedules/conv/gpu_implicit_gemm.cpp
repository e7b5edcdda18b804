// The implicit GEMMs have the knobs and the cost models of the matrix products whose kernels they run.
#include "core/tensor/layout.h"
#include "schedules/conv/gpu.h"
#include "schedules/ops/fusion.h"

namespace temper::inline schedules {

gpu::Conv gpu_conv_of(const Workload& workload) {
  constexpr int bias = 2;
  const Stage& anchor = workload.anchor();
  gpu::Conv conv{conv_shape(anchor), fusion_of(workload).after, anchor.inputs[0].dtype,
                 anchor.inputs[1].dtype};
  if (!conv.shape.has_bias) return conv;
  const TensorLayout layout =
      find_layout(anchor.attributes.word("out_layout")).value_or(anchor.inputs[0].layout);
  Shape strides(conv.after.shape.size());
  if (layout != TensorLayout::plain) strides.back() = 1;
  if (layout == TensorLayout::plain) strides[1] = 1;
  if (layout == TensorLayout::channel_blocks) strides[1] = conv.after.shape.back();
  conv.after.views[bias] = {strides};
  conv.after.steps.insert(conv.after.steps.begin(), {Function::add, {running_value, bias}});
  return conv;
}

Implementation gpu_implicit_gemm(MatmulOf matmul_of) {
  return tiled_schedule(
      {.name = "implicit_gemm",
       .summary = "a tiled product that gathers the inputs under each window as it reads them"},
      matmul_of, 1);
}

Implementation gpu_implicit_mma(MatmulOf matmul_of) {
  return mma_schedule(
      {.name = "implicit_mma", .summary = "an implicit GEMM on tensor cores, with mma.sync and cp.async"},
      matmul_of);
}

Obstacle suits_implicit_mma(const Workload& workload, const Target& target) {
  if (auto obstacle = has_tensor_cores(workload, target)) return obstacle;
  const std::vector<TensorType>& inputs = workload.anchor().inputs;
  if (size_of(inputs[0].dtype) == 2 && inputs[1].dtype == inputs[0].dtype) return std::nullopt;
  return "needs x and w both in f16, or in bf16";
}

}  // namespace temper::inline schedules
