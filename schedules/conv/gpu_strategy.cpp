#include "schedules/conv/gpu.h"

namespace temper::inline schedules {

Strategy conv_on_gpu() {
  Strategy strategy;
  const MatmulOf matmul_of = [](const Workload& workload) {
    return gpu::implicit_gemm(gpu_conv_of(workload));
  };
  strategy.add(gpu_implicit_gemm(matmul_of), {.plevel = 10});
  strategy.when(suits_gpu_depthwise).add(gpu_depthwise(gpu_conv_of), {.plevel = 20});
  return strategy;
}

Strategy conv_on_cuda() {
  Strategy strategy = conv_on_gpu();
  const MatmulOf matmul_of = [](const Workload& workload) {
    return gpu::implicit_gemm_for_tensor_cores(gpu_conv_of(workload));
  };
  strategy.when(suits_implicit_mma).add(gpu_implicit_mma(matmul_of), {.plevel = 15});
  strategy.when(suits_cudnn).add(cudnn_conv(), {.plevel = 7});
  return strategy;
}

}  // namespace temper::inline schedules
