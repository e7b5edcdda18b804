// Pooling of one channel, with the windows that models use. The input rows under an output row are combined a
// vector at a time, and windows slide over those vectors in registers.
#include "kernels/cpu/simd/pooling.h"

namespace temper::cpu::TEMPER_ISA {
namespace {

template <int First, int Step>
constexpr int every(int lane) {
  return First + lane * Step;
}

// The combined columns under one vector of outputs. With a stride of 2, the even ones and the odd ones.
template <int Stride>
struct Columns {
  Vec phases[Stride];
};

// What the window's tap at that distance from the output's own column sees.
template <int Distance, int Stride>
TEMPER_INLINE inline Vec tap(const Columns<Stride> (&around)[3]) {
  constexpr int phase = (Distance + 2 * Stride) % Stride;
  constexpr int shift = (Distance - phase) / Stride;
  constexpr int low = shift < 0 ? 0 : 1;
  return shuffle <
         every<shift<0 ? shift + lanes : shift, 1>>(around[low].phases[phase], around[low + 1].phases[phase]);
}

template <class Op, int Distance, int Taps, int Stride>
TEMPER_INLINE inline Vec slide(const Columns<Stride> (&around)[3]) {
  if constexpr (Taps == 1) {
    return tap<Distance>(around);
  } else {
    return Op::combine(tap<Distance>(around), slide<Op, Distance + 1, Taps - 1>(around));
  }
}

template <class Op, int Stride, int Taps, int Pad, int Height>
TEMPER_INLINE inline void pool_row(const PoolBlock& block, const InputRows rows, float* y,
                                   const float* y_end) {
  const int64_t width = block.width.input;
  const Partial last{width % lanes};
  const auto column = [&](int64_t at) TEMPER_INLINE {
    if (at >= width) return splat(Op::identity);
    const auto down = [&](auto piece) TEMPER_INLINE {
      return combine_taps<Op, Height>(rows.height_taps, [&](int64_t h) TEMPER_INLINE {
        const float* const from = rows.first + h * rows.height_step + at;
        if (h + Stride >= Height) prefetch(from, block.prefetch);
        return piece.load(from);
      });
    };
    if (at + lanes <= width) return down(Full{});
    return Op::rounds                                          ? down(last)
           : lane_numbers() < static_cast<int32_t>(last.count) ? down(last)
                                                               : splat(Op::identity);
  };
  const auto columns = [&](int64_t output) TEMPER_INLINE -> Columns<Stride> {
    if constexpr (Stride == 1) {
      return {column(output)};
    } else {
      if (2 * output >= width) return {splat(Op::identity), splat(Op::identity)};
      const Vec low = column(2 * output);
      const Vec high = column(2 * output + lanes);
      return {shuffle<every<0, 2>>(low, high), shuffle<every<1, 2>>(low, high)};
    }
  };
  constexpr bool looks_ahead = Taps - Pad > Stride;
  Columns<Stride> around[3];
  around[1] = around[2] = columns(width);
  if (looks_ahead) around[2] = columns(0);
  for (int64_t at = 0; at < block.width.output; at += lanes) {
    around[0] = around[1];
    around[1] = looks_ahead ? around[2] : columns(at);
    if (looks_ahead) around[2] = columns(at + lanes);
    const Vec value =
        Op::finish(slide<Op, -Pad, Taps>(around), load(block.width.divisors + at) * rows.divisor);
    prefetch(y + at, block.prefetch);
    // What runs over into the next rows is written again in their turn. A masked store is slow on AMD's
    // cores.
    y_end - y - at >= lanes ? store(y + at, value) : store_first(y + at, y_end - y - at, value);
  }
}

template <class Op, int Stride, int Taps, int Pad>
void pool_rows(const PoolBlock block) {
  const PoolAxisWindows& height = block.height;
  const float* const y_end = block.y + (block.end_row - block.first_row) * block.width.output;
  const int64_t step = (height.dilation < height.input ? height.dilation : 0) * block.width.input;
  int64_t plane_at = block.first_row / height.output * height.input * block.width.input - block.x_origin;
  int64_t row = block.first_row % height.output;
  for (float* y = block.y; y != y_end; y += block.width.output) {
    const PoolWindow window = height.windows[row];
    const InputRows rows{.first = block.x + (plane_at + window.first * block.width.input),
                         .height_taps = window.taps,
                         .height_step = step,
                         .divisor = height.divisors[row]};
    with_constant<Taps, 0>(window.taps, [&]<int Height>(Constant<Height>) TEMPER_INLINE {
      pool_row<Op, Stride, Taps, Pad, Height>(block, rows, y, y_end);
    });
    if (++row == height.output) {
      row = 0;
      plane_at += height.input * block.width.input;
    }
  }
}

template <int Stride, int Taps, int Pad>
bool try_window(const PoolBlock& block) {
  if (block.stride != Stride || block.kernel != Taps || block.pad_before != Pad) return false;
  (block.average ? pool_rows<Average, Stride, Taps, Pad> : pool_rows<Max, Stride, Taps, Pad>)(block);
  return true;
}

}  // namespace

bool pool_small_windows(const PoolBlock& block) {
  const PoolAxisWindows& depth = block.depth;
  if (depth.input != 1 || depth.output != 1 || depth.windows->taps != 1 || *depth.divisors != 1 ||
      block.width.dilation != 1)
    return false;
  return try_window<2, 2, 0>(block) || try_window<2, 3, 0>(block) || try_window<2, 3, 1>(block) ||
         try_window<1, 2, 0>(block) || try_window<1, 3, 0>(block) || try_window<1, 3, 1>(block) ||
         try_window<1, 5, 2>(block);
}

}  // namespace temper::cpu::TEMPER_ISA
