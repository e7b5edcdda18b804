#include "kernels/cpu/attention/decoding.h"
#include "schedules/attention/attention.h"
#include "schedules/cpu/common.h"

namespace temper::inline schedules {
namespace {

// In a model, all the weights pass through the caches between two readings of K and V. So it prefetches
// however small they are.
OwnKnobs decoding_attention_knobs(const Workload& /*workload*/, const Target& /*target*/) {
  return {{{"keys", {32, 64, 128, 256, 512}, "the most keys in a block"}, 256},
          {{"prefetch", {0, 2048, 4096, 8192, 16384}, "bytes to prefetch ahead; 0 for none"}, 8192}};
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

// Where the fused kernel would leave many of its lanes empty, or threads idle.
bool decoding_attention_pays(const Workload& workload, const Target& target) {
  const AttentionSizes sizes = attention_shape(workload.anchor()).sizes;
  const int64_t lanes = own_microkernels(target).lanes;
  const int64_t rows = sizes.group() * sizes.queries;
  if (rows <= 4 || (sizes.keys >= 64 && rows <= std::max<int64_t>(8, lanes * 3 / 4))) return true;
  return sizes.keys >= 512 && sizes.batch * sizes.kv_heads * ceil_div(rows, lanes) < target.threads;
}

}  // namespace temper::inline schedules
