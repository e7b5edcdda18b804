// The GPU schedules of convolutions, each with the condition that it needs.
#pragma once

#include "kernels/gpu/conv/conv.h"
#include "schedules/conv/conv.h"
#include "schedules/matmul/gpu_common.h"

namespace temper::inline schedules {

gpu::Conv gpu_conv_of(const Workload& workload);

Implementation gpu_implicit_gemm(MatmulOf matmul_of);
Implementation gpu_implicit_mma(MatmulOf matmul_of);
Obstacle suits_implicit_mma(const Workload& workload, const Target& target);

using ConvOf = gpu::Conv (*)(const Workload&);
Implementation gpu_depthwise(ConvOf conv_of);
Obstacle suits_gpu_depthwise(const Workload& workload, const Target& target);

Implementation cudnn_conv();
Obstacle suits_cudnn(const Workload& workload, const Target& target);
void add_cudnn_peer(PeerList& list);

}  // namespace temper::inline schedules
