#include "kernels/cpu/matmul_streaming.h"

#include "core/error.h"
#include "schedules/cpu/common.h"
#include "schedules/ops/builtin_ops.h"

namespace temper {
namespace {

Knob streams_knob() {
  return {"streams", {1, 2, 3, 4, cpu::max_streams}, "stored rows of B read side by side"};
}

// With weights narrower than f32, the number of streams is fixed.
OwnKnobs streaming_knobs(const Workload& workload, const Target& /*target*/) {
  const MatmulShape shape = matmul_shape(workload.anchor());
  OwnKnobs knobs{{{"prefetch", {0, 256, 512, 1024, 2048}, "bytes to prefetch ahead; 0 for none"}, 512}};
  // Four streams keep memory busy, if that leaves a register for each of their sums.
  constexpr int64_t max_sums = 12;
  const int64_t streams = std::min<int64_t>(4, max_sums / std::max<int64_t>(shape.m, 1));
  if (shape.b.dtype == DType::f32) knobs.push_back({streams_knob(), value_at_most(streams_knob(), streams)});
  return knobs;
}

Plan prepare_streaming(const Workload& workload, const Knobs& knobs, const cpu::Leaves& leaves) {
  return plan_of(cpu::StreamingMatmul(
      matmul_of(workload, knobs),
      {.streams = knob_or_one(knobs, "streams"), .prefetch_bytes = knobs.integer("prefetch")}, leaves));
}

}  // namespace

std::optional<std::string> has_few_rows(const Workload& workload, const Target& /*target*/) {
  const MatmulShape shape = matmul_shape(workload.anchor());
  if (shape.m > cpu::max_streaming_rows) {
    return fmt::format("needs at most {} rows, but M is {}", cpu::max_streaming_rows, shape.m);
  }
  if (shape.a.depth_stride != 1) return "needs transpose_a=false";
  if (shape.product != Product::floats) return "needs float data";
  if (shape.b.depth_stride != 1 && shape.b.dtype != DType::f32)
    return "needs transpose_b=true, or the right matrix in f32";
  return std::nullopt;
}

Implementation streaming_matmul(const Flavour& flavour) {
  return implement(flavour, {.summary = "for a few rows: reads the right matrix once, unpacked",
                             .flops_a_ns = 60,
                             .own_knobs = streaming_knobs,
                             .prepare = prepare_streaming});
}

}  // namespace temper
