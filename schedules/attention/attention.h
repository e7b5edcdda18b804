// Scaled dot-product attention, as one op.
#pragma once

#include "kernels/shapes/attention.h"
#include "schedules/family.h"

namespace temper::inline schedules {

void add_attention_ops(OpTable& ops);
Families attention_families();

AttentionShape attention_shape(const Stage& stage);

Implementation fused_attention(const KernelProvider& provider);
Implementation decoding_attention(const KernelProvider& provider);
bool decoding_attention_pays(const Workload& workload, const Target& target);
Strategy attention_on_gpu();
Implementation unfused_attention();
Implementation unfused_cpu_attention();
Obstacle suits_unfused_attention(const Workload& workload, const Target& target);

}  // namespace temper::inline schedules
