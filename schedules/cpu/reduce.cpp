#include "kernels/cpu/reduce.h"

#include "schedules/cpu/common.h"
#include "schedules/ops/builtin_ops.h"

namespace temper {
namespace {

// The first pass reads the whole input, so the knobs are for its kind.
OwnKnobs reduce_knobs(const Workload& workload, const Target& /*target*/) {
  const AxisShape first = cpu::reduce_passes(reduce_shape(workload.head())).front();
  if (first.inner != 1) {
    return {{{"rows", {4, 8, 16, 32, 64}, "rows summed in one sweep across the columns"}, 8},
            {unroll_knob(), 4}};
  }
  const bool short_rows = first.length < 256 && first.outer >= 4;
  return {{{"rows", {1, 2, 4}, "rows summed side by side"}, short_rows ? 4 : 1},
          {unroll_knob(), short_rows ? 1 : 4}};
}

Plan prepare_reduce(const Stage& stage, const Knobs& knobs, const cpu::Leaves& leaves) {
  const cpu::Reduce kernel(reduce_shape(stage),
                           {knob_or_one(knobs, "rows"), knob_or_one(knobs, "unroll"), sharing_of(knobs)},
                           leaves);
  return {kernel.workspace_bytes(),
          [kernel](const Call& call) { kernel(call.floats(0), call.float_output(), call.workspace); }};
}

}  // namespace

Implementation cpu_reduce(const Flavour& flavour) {
  return implement(flavour, {.summary = "sums along rows or across columns, long ones in doubles",
                             .flops_a_ns = 15,
                             .own_knobs = reduce_knobs,
                             .prepare = prepare_reduce});
}

}  // namespace temper
