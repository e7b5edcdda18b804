#include "kernels/cpu/pool/pool.h"

#include "schedules/cpu/common.h"
#include "schedules/pool/pool.h"

namespace temper::inline schedules {
namespace {

OwnKnobs pool_knobs(const Workload& workload, const Target& target) {
  if (pool_shape(workload.anchor()).channels != 1)
    return {{unroll_knob(), 4}, prefetch_knob(workload, target, Intensity::streams)};
  return {{{"rows", {1, 2, 4, 8, cpu::max_pool_rows}, "output rows that go through each pass together"}, 8},
          prefetch_knob(workload, target)};
}

Plan prepare_pool(const Workload& workload, const Knobs& knobs, const cpu::Microkernels& microkernels) {
  return plan_for<cpu::Pool>(pool_shape(workload.anchor()), fusion_of(workload),
                             cpu::PoolKnobs{knob_or_one(knobs, "rows"), knob_or_one(knobs, "unroll"),
                                            sharing_of(knobs), prefetched_floats(knobs)},
                             microkernels);
}

}  // namespace

Implementation cpu_pool(const KernelProvider& provider) {
  return with_further_outputs(
      implement(provider, {.summary = "vectors along the width in NCHW, and along the channels in NHWC",
                           .flops_a_ns = 15,
                           .own_knobs = pool_knobs,
                           .prepare = prepare_pool}));
}

}  // namespace temper::inline schedules
