#include <algorithm>

#include "kernels/cpu/quantized/byte_dense.h"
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
    const MatmulShape shape = byte_dense_shape(w);
    const cpu::ByteTileKnobs tiles = tile_knobs_of(knobs);
    return byte_plan<cpu::ByteDense>(
        byte_product_of(w, quantized_product(w), knobs), shape, tiles, provider.extension,
        provider.microkernels(target), constants, [&](const cpu::ByteDense& kernel) {
          return fmt::format("as columns {} apart in panels of {}, {} bytes", shape.b.line_stride, tiles.nr,
                             kernel.packed_bytes());
        });
  };
  implementation.kernel_sizes = byte_dense_extents;
  return implementation;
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
