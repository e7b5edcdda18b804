#include "kernels/gpu/quantized/products.h"
#include "schedules/conv/gpu.h"
#include "schedules/injective/gpu.h"
#include "schedules/ops/fusion.h"
#include "schedules/ops/schema_parts.h"
#include "schedules/quantized/gpu.h"
#include "schedules/quantized/schemas.h"

namespace temper::inline schedules {
namespace {

gpu::Matmul gpu_quantized_matmul(const Workload& workload) {
  const bool k_varies = varying(workload.anchor(), quantized_dense_shape).size_from(&MatmulShape::k).varies();
  return gpu::quantized_matmul(quantized_dense_shape(workload.anchor()), quantized_product(workload),
                               fusion_of(workload), has_constant_weights(workload.anchor()), k_varies);
}

gpu::Conv gpu_quantized_conv(const Workload& workload) {
  return gpu::quantized_conv(quantized_conv_shape(workload.anchor()), quantized_product(workload),
                             fusion_of(workload));
}

gpu::Matmul gpu_quantized_implicit_gemm(const Workload& workload) {
  return gpu::quantized_implicit_gemm(gpu_quantized_conv(workload));
}

Strategy quantized_conv_on_gpu() {
  Strategy strategy;
  strategy.add(gpu_implicit_gemm(gpu_quantized_implicit_gemm), {.plevel = 10});
  strategy.when(suits_gpu_depthwise).add(gpu_depthwise(gpu_quantized_conv), {.plevel = 20});
  return strategy;
}

Strategy quantized_conv_on_cuda() {
  Strategy strategy = quantized_conv_on_gpu();
  strategy.when(has_tensor_cores).add(gpu_implicit_mma(gpu_quantized_implicit_gemm), {.plevel = 15});
  return strategy;
}

Implementation gpu_dynamic_quantize() {
  return with_further_outputs(implement_on_gpu(
      {.name = "range_and_map",
       .summary = "one pass finds the least and the greatest, and a second quantises",
       .space = map_space,
       .launches = [](const Workload& workload, const gpu::Platform& platform, const Point& p) {
         return gpu::dynamic_quantize(platform, varying(workload, fusion_of), map_knobs(p));
       }}));
}

}  // namespace

Family with_quantized_gpu_strategies(Family family) {
  if (family.name == "quantized_dense") {
    family.strategies["gpu"] = products_on_gpu(gpu_quantized_matmul);
    family.strategies["cuda"] = products_on_cuda(gpu_quantized_matmul, has_tensor_cores);
  } else if (family.name == "quantized_conv") {
    family.strategies["gpu"] = quantized_conv_on_gpu();
    family.strategies["cuda"] = quantized_conv_on_cuda();
  } else {
    family.strategies["gpu"] = only(gpu_dynamic_quantize());
  }
  return family;
}

}  // namespace temper::inline schedules
