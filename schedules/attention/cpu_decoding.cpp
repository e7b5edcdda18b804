#include "kernels/cpu/attention/decoding.h"
#include "schedules/attention/attention.h"
#include "schedules/cpu/common.h"

namespace temper::inline schedules {
namespace {

// In a model, all the weights pass through the caches between two readings of K and V. So it prefetches
// however small they are.
OwnKnobs decoding_attention_knobs(const Workload& workload, const Target& target) {
  return {{{"keys", {32, 64, 128, 256, 512}, "the most keys in a block"}, 128},
          {prefetch_knob(workload, target).knob, 4096}};
}

Plan prepare_decoding_attention(const Workload& workload, const Knobs& knobs,
                                const cpu::Microkernels& microkernels) {
  const cpu::DecodingAttentionKnobs blocks{
      .keys = knobs.integer("keys"), .prefetch = prefetched_floats(knobs), .sharing = sharing_of(knobs)};
  return plan_for<cpu::DecodingAttention>(attention_shape(workload.anchor()), blocks, microkernels);
}

}  // namespace

Implementation decoding_attention(const KernelProvider& provider) {
  return implement(provider, {.summary = "a few queries stream K and V, which threads may split",
                              .flops_a_ns = 40,
                              .own_knobs = decoding_attention_knobs,
                              .prepare = prepare_decoding_attention});
}

// Where the fused kernel would leave half of its lanes empty.
bool decoding_attention_pays(const Workload& workload, const Target& target) {
  const AttentionSizes sizes = attention_shape(workload.anchor()).sizes;
  return sizes.group() * sizes.queries <= std::max(4, own_microkernels(target).lanes / 2);
}

}  // namespace temper::inline schedules
