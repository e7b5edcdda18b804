#include "kernels/cpu/sweep.h"

#include <algorithm>

namespace temper::cpu {

Sweep::Sweep(const Shape& input_bytes, int64_t output_bytes, const SweepKnobs& knobs, const Leaves& leaves)
    : output_lines_(output_bytes / cache_line_bytes), knobs_(knobs), leaves_(&leaves) {
  for (const int64_t bytes : input_bytes) inputs_.push_back({inputs_.size(), bytes / cache_line_bytes});
  std::ranges::sort(inputs_, std::greater<>(), &Input::lines);
  inputs_.resize(std::min<size_t>(inputs_.size(), max_sweep_streams / knobs.streams));
  constexpr int64_t lines_a_round = 16;
  const int64_t longest = std::max(inputs_.front().lines, output_lines_) / knobs.streams / knobs.threads;
  rounds_ = std::max<int64_t>(1, ceil_div(longest, lines_a_round));
}

void Sweep::operator()(const Tensors& tensors) const {
  parallel_for({knobs_.threads}, knobs_.threads, [&](Range range) {
    const auto part = [&](const void* data, int64_t lines, int64_t parts, int64_t index) {
      const int64_t first = part_start(lines, parts, index);
      const int64_t count = part_start(lines, parts, index + 1) - first;
      return SweepStream{static_cast<const float*>(data) + first * (cache_line_bytes / float_bytes), count,
                         ceil_div(count, rounds_)};
    };
    SweepBlock block{.output = part(tensors.y, output_lines_, knobs_.threads, range.begin),
                     .prefetch = knobs_.prefetch_bytes / float_bytes,
                     .bypass_cache = knobs_.bypass_cache};
    for (const Input& input : inputs_) {
      for (int64_t stream = 0; stream < knobs_.streams; ++stream) {
        block.inputs[block.input_count++] =
            part(tensors.inputs[input.number], input.lines, knobs_.threads * knobs_.streams,
                 range.begin * knobs_.streams + stream);
      }
    }
    leaves_->sweep(block);
  });
}

}  // namespace temper::cpu
