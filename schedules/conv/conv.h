// Convolutions: conv and conv_transpose.
#pragma once

#include "kernels/shapes/conv.h"
#include "schedules/family.h"

namespace temper::inline schedules {

void add_conv_ops(OpTable& ops);
Families conv_families();

// The shape rule of a convolution of input 0 with input 1.
Shape infer_conv(Stage& stage);
ConvShape conv_shape(const Stage& stage);

Implementation direct_conv(const KernelProvider& provider);
Obstacle suits_bf16_conv(const Workload& workload, const Target& target);  // With Extension::bf16.
Implementation depthwise_conv(const KernelProvider& provider);
Condition narrow_groups(const KernelProvider& provider);
Implementation planar_conv(const KernelProvider& provider);
Condition depthwise_planes(const KernelProvider& provider);
Implementation separable_conv(const KernelProvider& provider);
Condition separable_chain(const KernelProvider& provider);

Implementation winograd_conv(const KernelProvider& provider);
Obstacle suits_winograd(const Workload& workload, const Target& target);
bool winograd_pays(const Workload& workload, const Target& target);

Implementation dense_conv(const KernelProvider& provider);
Obstacle is_matrix_product(const Workload& workload, const Target& target);

Implementation onednn_conv();
Obstacle suits_onednn_conv(const Workload& workload, const Target& target);

// The algorithms that compete on a CPU. `provider` names each one, and `boost` is added to its plevel.
void add_own_convs(Strategy& strategy, KernelProvider (*provider)(const std::string&), int boost);

void add_conv_peers(PeerList& list);

Strategy conv_on_gpu();
Strategy conv_on_cuda();

}  // namespace temper::inline schedules
