// What the pooling microkernels share.
#pragma once

#include "kernels/cpu/pool/microkernels.h"
#include "kernels/cpu/simd/loops.h"

namespace temper::cpu::TEMPER_ISA {

bool pool_small_windows(const PoolBlock& block);  // False if it has no code for that window.

struct Max {
  static constexpr bool rounds = false;
  static constexpr float identity = -infinity;
  static Vec combine(Vec so_far, Vec next) { return extreme_or_nan<true>(so_far, next); }
  static Vec finish(Vec value, Vec /*divisor*/) { return value; }
};

struct Average {
  static constexpr bool rounds = true;
  static constexpr float identity = 0;
  static Vec combine(Vec so_far, Vec next) { return so_far + next; }
  static Vec finish(Vec value, Vec divisor) { return value / divisor; }
};

// The input rows under one output row.
struct InputRows {
  const float* first;
  int64_t depth_taps;
  int64_t depth_step;
  int64_t height_taps;
  int64_t height_step;
  float divisor;
};

// Walks through the output rows, with no division after the first.
class RowCursor {
 public:
  explicit RowCursor(const PoolBlock& block)
      : block_(block),
        plane_(block.first_row / block.height.output / block.depth.output),
        depth_(block.first_row / block.height.output % block.depth.output),
        height_(block.first_row % block.height.output) {}

  TEMPER_INLINE InputRows next() {
    const int64_t row_floats = block_.width.input * block_.channels;
    const PoolWindow depth = block_.depth.windows[depth_];
    const PoolWindow height = block_.height.windows[height_];
    const int64_t row = (plane_ * block_.depth.input + depth.first) * block_.height.input + height.first;
    const InputRows rows{
        .first = block_.x + (row * row_floats - block_.x_origin),
        .depth_taps = depth.taps,
        .depth_step = depth.taps > 1 ? block_.depth.dilation * block_.height.input * row_floats : 0,
        .height_taps = height.taps,
        .height_step = height.taps > 1 ? block_.height.dilation * row_floats : 0,
        .divisor = block_.depth.divisors[depth_] * block_.height.divisors[height_]};
    if (++height_ == block_.height.output) {
      height_ = 0;
      if (++depth_ == block_.depth.output) {
        depth_ = 0;
        ++plane_;
      }
    }
    return rows;
  }

 private:
  const PoolBlock& block_;
  int64_t plane_;
  int64_t depth_;
  int64_t height_;
};

template <class Tap>
Vec sum_many_taps(int64_t count, const Tap& tap) {
  WideVec total{};
  for (int64_t start = 0; start < count; start += terms_a_lane) {
    Vec sum{};
    for (int64_t i = start; i < smaller(start + terms_a_lane, count); ++i) sum += tap(i);
    total += __builtin_convertvector(sum, WideVec);
  }
  return __builtin_convertvector(total, Vec);
}

// Combines tap(0) to tap(count - 1). `Taps` is the count where it is known when compiling, and otherwise 0.
template <class Op, int Taps, class Tap>
TEMPER_INLINE inline Vec combine_taps(int64_t count, const Tap& tap) {
  if constexpr (Taps == 0) {
    if (Op::rounds && count > terms_a_lane) return sum_many_taps(count, tap);
    Vec value = splat(Op::identity);
    for (int64_t i = 0; i < count; ++i) value = Op::combine(value, tap(i));
    return value;
  } else {
    Vec value = tap(0);
    TEMPER_UNROLL for (int i = 1; i < Taps; ++i) value = Op::combine(value, tap(i));
    return value;
  }
}

}  // namespace temper::cpu::TEMPER_ISA
