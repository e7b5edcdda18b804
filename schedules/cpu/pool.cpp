#include "kernels/cpu/pool.h"

#include "schedules/cpu/common.h"
#include "schedules/ops/builtin_ops.h"

namespace temper {
namespace {

OwnKnobs pool_knobs(const Workload& workload, const Target& /*target*/) {
  if (pool_shape(workload.head()).channels != 1) return {{unroll_knob(), 4}};
  return {{{"rows", {1, 2, 4, 8, cpu::max_pool_rows}, "output rows that go through each pass together"}, 8}};
}

Plan prepare_pool(const Stage& stage, const Knobs& knobs, const cpu::Leaves& leaves) {
  const cpu::Pool kernel(pool_shape(stage),
                         {knob_or_one(knobs, "rows"), knob_or_one(knobs, "unroll"), sharing_of(knobs)},
                         leaves);
  return {kernel.workspace_bytes(),
          [kernel](const Call& call) { kernel(call.floats(0), call.float_output(), call.workspace); }};
}

}  // namespace

Implementation cpu_pool(const Flavour& flavour) {
  return implement(flavour, {.summary = "vectors along the width in NCHW, and along the channels in NHWC",
                             .flops_a_ns = 15,
                             .own_knobs = pool_knobs,
                             .prepare = prepare_pool});
}

}  // namespace temper
