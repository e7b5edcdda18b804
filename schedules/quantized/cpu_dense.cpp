#include <algorithm>

#include "kernels/cpu/quantized/byte_dense.h"
#include "schedules/matmul/matmul.h"
#include "schedules/quantized/cpu_common.h"

namespace temper::inline schedules {
namespace {

// Products that share their weights are one with more rows.
MatmulShape byte_dense_shape(const Workload& workload) {
  const Stage& stage = workload.anchor();
  MatmulShape shape = quantized_dense_shape(stage);
  const auto is_zero = [](int64_t stride) { return stride == 0; };
  if (!stage.inputs[0].strides.empty() || !std::ranges::all_of(shape.b.batch_strides, is_zero)) return shape;
  shape.m *= product(shape.batch);
  shape.batch = shape.a.batch_strides = shape.b.batch_strides = {};
  return shape;
}

// A dense or a batch_matmul of i8s has no zero points.
QuantizedProduct byte_dense_operands(const Workload& workload) {
  const Stage& stage = workload.anchor();
  if (stage.op->family == "quantized_dense") return quantized_product(workload);
  const std::optional<size_t> bias = plain_bias(stage);
  return {.inputs = {.bias = bias ? static_cast<int>(*bias) : no_input}, .x = DType::i8};
}

TiledSizes byte_dense_sizes(const Workload& workload) {
  const MatmulShape shape = byte_dense_shape(workload);
  return {product(shape.batch), shape.m, 1, shape.n, shape.k, shape.k, 1};
}

std::optional<KernelSizes> byte_dense_extents(const Workload& workload) {
  const MatmulShape shape = byte_dense_shape(workload);
  KernelSizes sizes{
      .extents = {shape.m},
      .fixed = {shape.n, shape.k, shape.a.line_stride, shape.b.line_stride, shape.b.depth_stride}};
  for (const Shape& list : {shape.batch, shape.a.batch_strides, shape.b.batch_strides})
    sizes.fixed.insert(sizes.fixed.end(), list.begin(), list.end());
  fix_fusion(sizes.fixed, workload);
  return sizes;
}

std::optional<KernelSizes> dynamic_quantize_extents(const Workload& workload) {
  return KernelSizes{.extents = {workload.output().elements()}};
}

}  // namespace

Implementation byte_dense(const KernelProvider& provider) {
  Implementation implementation = tiled_bytes(provider, byte_dense_sizes);
  implementation.prepare = [=](const Workload& w, const Target& target, const Knobs& knobs,
                               Constants& constants) {
    return byte_plan<cpu::ByWeights<cpu::ByteDense>>(
        byte_product_of(w, byte_dense_operands(w), knobs), byte_dense_shape(w),
        tile_knobs_of(knobs, byte_dense_sizes(w), provider, target), provider.extension,
        provider.microkernels(target), constants);
  };
  implementation.kernel_sizes = byte_dense_extents;
  return implementation;
}

Obstacle suits_vnni_matmul(const Workload& workload, const Target& target) {
  const MatmulShape shape = matmul_shape(workload.anchor());
  if (shape.product != Product::integers) return "needs i8 on both sides";
  if (shape.a.depth_stride != 1) return "needs a left matrix that is not transposed";
  // VNNI takes it unsigned, so all of it is copied into the workspace, which is to stay small.
  if (workload.anchor().inputs[0].elements() > 3 << 20) return "needs a left matrix of at most 3 MB";
  return has_extension(cpu::Extension::vnni)(workload, target);
}

Implementation dynamic_quantize(const KernelProvider& provider) {
  const auto prepare = [](const Workload& workload, const Knobs& knobs,
                          const cpu::Microkernels& microkernels) {
    return plan_for<cpu::DynamicQuantize>(workload.output().elements(), sharing_of(knobs), microkernels);
  };
  return with_further_outputs(implement(provider, {.summary = "a pass for the range, and one that quantises",
                                                   .flops_a_ns = 60,
                                                   .prepare = prepare,
                                                   .kernel_sizes = dynamic_quantize_extents}));
}

}  // namespace temper::inline schedules
