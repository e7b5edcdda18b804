#include "kernels/cpu/attention/fused.h"
#include "schedules/attention/attention.h"
#include "schedules/cpu/common.h"

namespace temper::inline schedules {
namespace {

OwnKnobs fused_attention_knobs(const Workload& workload, const Target& target) {
  const AttentionShape shape = attention_shape(workload.anchor());
  const AttentionSizes& sizes = shape.sizes;
  const int64_t lanes = own_microkernels(target).lanes;
  const int64_t rows = sizes.group() * sizes.queries;
  // Narrower panels, if there would be too few for the threads.
  int64_t vectors = lanes == 16 ? 4 : 2;
  while (vectors > 1 && sizes.batch * sizes.kv_heads * ceil_div(rows, vectors * lanes) < target.threads)
    vectors /= 2;
  // Rows that lie far apart evict each other from the caches, so a copy pays if several panels read it.
  const bool is_spread = shape.k.row > sizes.head_size || shape.v.row > sizes.value_size;
  return {{{"vectors", {1, 2, 3, 4}, "the most vectors of queries in a panel"}, vectors},
          {{"keys", {48, 64, 96, 144, 192, 384}, "the most keys in a block"}, 96},
          {{"pack", {0, 1}, "1 copies the K and V of a head together first"},
           is_spread && rows > 2 * vectors * lanes ? 1 : 0}};
}

Plan prepare_fused_attention(const Workload& workload, const Knobs& knobs,
                             const cpu::Microkernels& microkernels) {
  const cpu::FusedAttentionKnobs blocks{.vectors = knobs.integer("vectors"),
                                        .keys = knobs.integer("keys"),
                                        .packs = knobs.integer("pack") == 1,
                                        .sharing = sharing_of(knobs)};
  return plan_for<cpu::FusedAttention>(attention_shape(workload.anchor()), blocks, microkernels);
}

}  // namespace

Implementation fused_attention(const KernelProvider& provider) {
  Implementation fused =
      implement(provider, {.summary = "panels of queries meet blocks of keys, with an online softmax",
                           .flops_a_ns = 80,
                           .own_knobs = fused_attention_knobs,
                           .prepare = prepare_fused_attention});
  fused.version = 2;
  return fused;
}

}  // namespace temper::inline schedules
