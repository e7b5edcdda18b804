#include "kernels/cpu/elementwise.h"
#include "schedules/cpu/common.h"
#include "schedules/ops/builtin_ops.h"

namespace temper {
namespace {

OwnKnobs injective_knobs(const Workload& workload, const Target& target) {
  // A later stage of a chain works in place, on cache lines that it has just read.
  const double cache_bytes = static_cast<double>(target.options.integer("l3-kib")) * 1024;
  const bool past_cache = workload.cost().bytes > cache_bytes && !workload.head().previous;
  return {{unroll_knob(), 2},
          {{"store", {"cached", "bypass"}, "bypass writes the output straight to memory"},
           past_cache ? "bypass" : "cached"}};
}

Plan prepare_injective(const Stage& stage, const Knobs& knobs, const cpu::Leaves& leaves) {
  const cpu::Elementwise kernel(elementwise_shape(stage),
                                {.unroll = knob_or_one(knobs, "unroll"),
                                 .bypass_cache = knobs.has("store") && knobs.word("store") == "bypass",
                                 .sharing = sharing_of(knobs)},
                                leaves);
  return {.call = [kernel](const Call& call) {
    kernel(call.floats(0), call.floats(call.inputs.size() - 1), call.float_output());
  }};
}

}  // namespace

Implementation cpu_injective(const Flavour& flavour) {
  return implement(flavour, {.summary = "one pass, with broadcast axes merged",
                             .flops_a_ns = 30,
                             .own_knobs = injective_knobs,
                             .prepare = prepare_injective});
}

}  // namespace temper
