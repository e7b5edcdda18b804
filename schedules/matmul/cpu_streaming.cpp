#include "kernels/cpu/matmul/streaming.h"

#include "core/error.h"
#include "schedules/matmul/cpu_common.h"
#include "schedules/ops/schema_parts.h"

namespace temper::inline schedules {
namespace {

Knob streams_knob() {
  return {"streams", {1, 2, 3, 4, cpu::max_streams}, "stored rows of B read side by side"};
}

// With weights narrower than f32, the number of streams is fixed.
OwnKnobs streaming_knobs(const Workload& workload, const Target& target) {
  const MatmulShape shape = matmul_shape(workload.anchor());
  // Several streams share the buffers that prefetches take, so each looks less far ahead.
  const bool is_past_l3 =
      workload.cost().bytes > 1024.0 * static_cast<double>(target.options.integer("l3-kib"));
  const int64_t ahead = is_past_l3 ? 1024 : 512;
  OwnKnobs knobs{{prefetch_knob(workload, target).knob, stays_in_l2(workload, target) ? 0 : ahead}};
  // Four streams keep memory busy, if that leaves a register for each of their sums.
  constexpr int64_t max_sums = 8;
  const int64_t rows = std::clamp<int64_t>(shape.m, 1, cpu::max_streaming_rows);
  const int64_t streams =
      std::min({int64_t{4}, max_sums / rows, shape.b.depth_stride == 1 ? shape.n : shape.k});
  if (shape.b.dtype == DType::f32) knobs.push_back({streams_knob(), value_at_most(streams_knob(), streams)});
  return knobs;
}

Plan prepare_streaming(const Workload& workload, const Knobs& knobs, const cpu::Microkernels& microkernels) {
  return plan_for<cpu::StreamingMatmul>(
      matmul_of(workload, knobs),
      cpu::StreamingMatmulKnobs{.streams = knob_or_one(knobs, "streams"),
                                .prefetch_bytes = knobs.integer("prefetch")},
      microkernels);
}

}  // namespace

Obstacle has_few_rows(const Workload& workload, const Target& /*target*/) {
  const MatmulShape shape = matmul_shape(workload.anchor());
  constexpr int64_t least_dot_depth = 16;
  const bool has_few_columns =
      shape.n <= cpu::max_streaming_rows && shape.b.depth_stride == 1 && shape.k >= least_dot_depth;
  if (shape.m > cpu::max_streaming_rows && !has_few_columns) {
    return fmt::format("needs at most {} rows, but M is {}", cpu::max_streaming_rows, shape.m);
  }
  if (shape.a.depth_stride != 1) return "needs transpose_a=false";
  if (shape.product != Product::floats) return "needs float data";
  if (shape.b.depth_stride != 1 && shape.b.dtype != DType::f32)
    return "needs transpose_b=true, or the right matrix in f32";
  return std::nullopt;
}

// Narrow weights and large ones stream as fast from their panels, which then serve any number of rows.
bool streaming_pays(const Workload& workload, const Target& /*target*/) {
  const MatmulShape shape = matmul_shape(workload.anchor());
  constexpr int64_t least_packed_columns = 64;  // With fewer, a tile has too few sums in flight.
  const bool is_narrow = has_constant_weights(workload.anchor()) && cpu::is_narrow(shape.b);
  return !(is_narrow || has_large_f32_weights(workload)) || shape.n < least_packed_columns;
}

Implementation streaming_matmul(const KernelProvider& provider) {
  return implement(provider, {.summary = "for a few rows: reads the right matrix once, unpacked",
                              .flops_a_ns = 60,
                              .own_knobs = streaming_knobs,
                              .prepare = prepare_streaming,
                              .kernel_sizes = matmul_sizes});
}

}  // namespace temper::inline schedules
