// Products and convolutions of 8-bit integers, and dynamic quantisation.
#pragma once

#include "schedules/family.h"
#include "schedules/quantized/schemas.h"

namespace temper::inline schedules {

Families quantized_families();

// The implementations. A provider's extension decides how they multiply.

Implementation byte_dense(const KernelProvider& provider);
// `byte_dense` also takes dense and batch_matmul, where this holds.
Obstacle suits_vnni_matmul(const Workload& workload, const Target& target);
Implementation byte_conv(const KernelProvider& provider);
Implementation byte_depthwise(const KernelProvider& provider);
Obstacle is_small_depthwise(const Workload& workload, const Target& target);
Implementation dynamic_quantize(const KernelProvider& provider);

}  // namespace temper::inline schedules
