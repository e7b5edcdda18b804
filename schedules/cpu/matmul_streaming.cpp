#include "kernels/cpu/matmul_streaming.h"

#include "core/error.h"
#include "schedules/cpu/common.h"
#include "schedules/ops/builtin_ops.h"

namespace temper {
namespace {

Knob streams_knob() {
  return {"streams", {1, 2, 3, 4, cpu::max_streams}, "stored rows of B read side by side"};
}

Space streaming_space(const Workload& /*workload*/, const Target& target) {
  return shared_space(
      target,
      {streams_knob(), {"prefetch", {0, 256, 512, 1024, 2048}, "bytes to prefetch ahead; 0 for none"}});
}

Knobs streaming_defaults(const Workload& workload, const Target& target) {
  // Four streams keep memory busy, if that leaves a register for each of their sums.
  constexpr int64_t max_sums = 12;
  const int64_t rows = std::max<int64_t>(matmul_shape(workload.head()).m, 1);
  return shared_defaults(
      workload, target, 60,
      {{"streams", value_at_most(streams_knob(), std::min<int64_t>(4, max_sums / rows))}, {"prefetch", 512}});
}

}  // namespace

std::optional<std::string> has_few_rows(const Workload& workload, const Target& /*target*/) {
  const MatmulShape shape = matmul_shape(workload.head());
  if (shape.m > cpu::max_streaming_rows) {
    return fmt::format("needs at most {} rows, but M is {}", cpu::max_streaming_rows, shape.m);
  }
  if (shape.a.depth_stride != 1) return "needs transpose_a=false";
  return std::nullopt;
}

Implementation streaming_matmul(const Flavour& flavour) {
  return {
      .name = flavour.name,
      .summary = "for a few rows: reads the right matrix once, unpacked",
      .space = streaming_space,
      .default_knobs = streaming_defaults,
      .prepare = [flavour](const Workload& workload, const Target& target, const Knobs& knobs, Constants&) {
        const cpu::StreamingMatmul kernel(matmul_shape(workload.head()),
                                          {.streams = knobs.integer("streams"),
                                           .prefetch_bytes = knobs.integer("prefetch"),
                                           .sharing = sharing_of(knobs)},
                                          flavour.leaves(target));
        return Plan{.call = [kernel](const Call& call) { kernel(matmul_tensors(call)); }};
      }};
}

}  // namespace temper
