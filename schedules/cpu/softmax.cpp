#include "kernels/cpu/softmax.h"

#include "schedules/cpu/common.h"
#include "schedules/ops/builtin_ops.h"

namespace temper {
namespace {

OwnKnobs softmax_knobs(const Workload& workload, const Target& /*target*/) {
  const AxisShape shape = softmax_shape(workload.head());
  OwnKnobs knobs{{unroll_knob(), 4}};
  if (shape.inner == 1) {
    // As many rows as stay in L1, input and output, from the first pass to the third.
    constexpr int64_t l1_floats = 2048;
    const Knob rows{"rows", {1, 2, 4, 8, cpu::max_softmax_rows}, "rows that go through each pass together"};
    knobs.push_back({rows, value_at_most(rows, l1_floats / std::max<int64_t>(shape.length, 1))});
  }
  return knobs;
}

Plan prepare_softmax(const Stage& stage, const Knobs& knobs, const cpu::Leaves& leaves) {
  const cpu::SoftmaxKnobs typed{knob_or_one(knobs, "rows"), knob_or_one(knobs, "unroll"), sharing_of(knobs)};
  return {.call = [shape = softmax_shape(stage), typed, &leaves](const Call& call) {
    cpu::softmax(shape, typed, leaves, call.floats(0), call.float_output());
  }};
}

}  // namespace

Implementation cpu_softmax(const Flavour& flavour) {
  return implement(flavour, {.summary = "three passes over rows that stay in cache",
                             .flops_a_ns = 10,
                             .own_knobs = softmax_knobs,
                             .prepare = prepare_softmax});
}

}  // namespace temper
