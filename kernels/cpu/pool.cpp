#include "kernels/cpu/pool.h"

#include <algorithm>

#include "core/arithmetic.h"
#include "core/memory.h"

namespace temper::cpu {
namespace {

// The taps of output `position` that lie in [low, high).
PoolWindow clip(const PoolAxis& axis, int64_t position, int64_t low, int64_t high) {
  const int64_t start = position * axis.stride - axis.pad_before;
  const auto taps_below = [&](int64_t bound) {
    return std::min(axis.kernel, ceil_div(std::max<int64_t>(0, bound - start), axis.dilation));
  };
  const int64_t skipped = taps_below(low);
  const int64_t taps = taps_below(high) - skipped;
  return {taps == 0 ? 0 : start + skipped * axis.dilation, taps};
}

}  // namespace

Pool::Pool(const PoolShape& shape, const PoolKnobs& knobs, const Leaves& leaves)
    : shape_(shape), knobs_(knobs), leaves_(&leaves) {
  if (shape.planes == 0 || shape.channels == 0) return;
  for (size_t i = 0; i < shape.axes.size(); ++i) {
    const PoolAxis& axis = shape.axes[i];
    divisors_[i].assign(axis.output + leaves.lanes, 1);
    for (int64_t position = 0; position < axis.output; ++position) {
      windows_[i].push_back(clip(axis, position, 0, axis.input));
      const PoolWindow padded = clip(axis, position, -axis.pad_before, axis.input + axis.pad_after);
      divisors_[i][position] =
          static_cast<float>(shape.count_padding ? padded.taps : windows_[i].back().taps);
    }
  }
  if (shape.channels == 1) {
    // A padded row is written and read in whole vectors. Strides above 2 are read one element at a time.
    const PoolAxis& width = shape.axes.back();
    const int64_t outputs = width.stride <= 2 ? round_up(width.output, leaves.lanes) : width.output;
    const int64_t read = outputs * width.stride + (width.kernel - 1) * width.dilation;
    const int64_t written = width.pad_before + round_up(width.input, leaves.lanes);
    pitch_ = round_up(std::max(read, written), cache_line_bytes / float_bytes);
  }
}

int64_t Pool::workspace_bytes() const { return knobs_.sharing.threads * knobs_.rows * pitch_ * float_bytes; }

void Pool::operator()(const float* x, float* y, void* workspace) const {
  if (shape_.channels == 0) return;
  const auto along = [&](size_t i) {
    const PoolAxis& axis = shape_.axes[i];
    return PoolAxisWindows{axis.input, axis.output, axis.dilation, windows_[i].data(), divisors_[i].data()};
  };
  const PoolAxis& width = shape_.axes.back();
  const auto leaf = shape_.channels == 1 ? leaves_->pool.planes : leaves_->pool.channels;
  parallel_for(knobs_.sharing, shape_.planes * shape_.axes[0].output * shape_.axes[1].output,
               [&](Range rows) {
                 leaf({.x = x,
                       .y = y,
                       .first_row = rows.begin,
                       .end_row = rows.end,
                       .depth = along(0),
                       .height = along(1),
                       .width = along(2),
                       .channels = shape_.channels,
                       .kernel = width.kernel,
                       .stride = width.stride,
                       .pad_before = width.pad_before,
                       .average = shape_.average,
                       .scratch = static_cast<float*>(workspace) + rows.slot * knobs_.rows * pitch_,
                       .pitch = pitch_,
                       .rows = knobs_.rows,
                       .unroll = knobs_.unroll});
               });
}

}  // namespace temper::cpu
