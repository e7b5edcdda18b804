#include "kernels/cpu/attention/fused.h"
#include "schedules/attention/attention.h"
#include "schedules/cpu/common.h"

namespace temper::inline schedules {
namespace {

int64_t default_panel_vectors(const AttentionShape& shape, const Target& target) {
  const AttentionSizes& sizes = shape.sizes;
  const int64_t lanes = own_microkernels(target).lanes;
  int64_t vectors = 3;  // Its tiles fill the registers at every width, and it leaves room in L1.
  // A wide panel wastes more work along the diagonal, which is much of a short triangle.
  const bool may_be_triangle = shape.visibility.is_causal || (shape.mask && shape.mask->row != 0);
  if (may_be_triangle && sizes.group() * sizes.keys <= 1024) vectors = 2;
  const auto panels = [&] {
    return sizes.batch * sizes.kv_heads * ceil_div(sizes.group() * sizes.queries, vectors * lanes);
  };
  while (vectors > 1 && panels() < target.threads) --vectors;
  return vectors;
}

// Rows that are a multiple of 512 bytes apart crowd into a few sets of the caches. A copy is worth its time
// if many panels read it.
bool packing_keys_pays(const AttentionShape& shape) {
  const auto crowds = [](int64_t stride, int64_t size) { return stride > size && stride % 128 == 0; };
  return shape.sizes.group() * shape.sizes.queries >= 512 &&
         (crowds(shape.k.row, shape.sizes.head_size) || crowds(shape.v.row, shape.sizes.value_size));
}

OwnKnobs fused_attention_knobs(const Workload& workload, const Target& target) {
  const AttentionShape shape = attention_shape(workload.anchor());
  return {
      {{"vectors", {1, 2, 3, 4}, "the most vectors of queries in a panel"},
       default_panel_vectors(shape, target)},
      {{"keys", {48, 64, 96, 144, 192, 384}, "the most keys in a block"}, 192},
      {{"pack", {0, 1}, "1 copies the K and V of a head together first"}, packing_keys_pays(shape) ? 1 : 0},
      {{"prefetch", {0, 1}, "1 prefetches K and V when a thread first reads them"},
       stays_in_l2(workload, target) ? 0 : 1}};
}

Plan prepare_fused_attention(const Workload& workload, const Knobs& knobs,
                             const cpu::Microkernels& microkernels) {
  const cpu::FusedAttentionKnobs blocks{.vectors = knobs.integer("vectors"),
                                        .keys = knobs.integer("keys"),
                                        .packs = knobs.integer("pack") == 1,
                                        .prefetches = knobs.integer("prefetch") == 1,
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
