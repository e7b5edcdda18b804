// Pooling of one channel, with the windows that models use. The input rows under an output row are combined a
// vector at a time, and windows slide over those vectors in registers.
#include "kernels/cpu/pool/simd/pooling.h"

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
    return Op::combine(slide<Op, Distance + 1, Taps - 1>(around), tap<Distance>(around));
  }
}

// `Vectors` is how many cover an input row. It is 0 for any number, and then the row stops at `y_end`.
// Otherwise what runs over into the next rows is written again in their turn: a masked store is slow on AMD's
// cores.
template <class Op, int Stride, int Taps, int Pad, int Height, int Vectors>
TEMPER_INLINE inline void pool_row(const PoolBlock& block, const InputRows rows, Partial last, float* y,
                                   const float* y_end) {
  const int64_t vectors = Vectors != 0 ? Vectors : (block.width.input + lanes - 1) / lanes;
  const auto column = [&](int64_t v) TEMPER_INLINE {
    if (v >= vectors) return splat(Op::identity);
    const auto down = [&](auto piece) TEMPER_INLINE {
      return combine_taps<Op, Height>(rows.height_taps, [&](int64_t h) TEMPER_INLINE {
        const float* const from = rows.first + h * rows.height_step + v * lanes;
        if (Height != 0 && h + Stride >= Height) prefetch(from, block.prefetch);
        return piece.load(from);
      });
    };
    if (v + 1 < vectors) return down(Full{});
    const Vec part = down(last);
    return Op::rounds ? part : lane_numbers() < static_cast<int32_t>(last.count) ? part : splat(Op::identity);
  };
  const auto columns = [&](int64_t v) TEMPER_INLINE -> Columns<Stride> {
    if constexpr (Stride == 1) {
      return {column(v)};
    } else {
      if (2 * v >= vectors) return {splat(Op::identity), splat(Op::identity)};
      const Vec low = column(2 * v);
      const Vec high = column(2 * v + 1);
      return {shuffle<every<0, 2>>(low, high), shuffle<every<1, 2>>(low, high)};
    }
  };
  constexpr bool looks_ahead = Taps - Pad > Stride;
  Columns<Stride> around[3];
  around[1] = around[2] = columns(vectors);
  if (looks_ahead) around[2] = columns(0);
  const auto next = [&](int64_t v) TEMPER_INLINE {
    around[0] = around[1];
    around[1] = looks_ahead ? around[2] : columns(v);
    if (looks_ahead) around[2] = columns(v + 1);
    prefetch(y + v * lanes, block.prefetch);
    return Op::finish(slide<Op, -Pad, Taps>(around), load(block.width.divisors + v * lanes) * rows.divisor);
  };
  if constexpr (Vectors != 0) {
    TEMPER_UNROLL for (int v = 0; v < (Vectors + Stride - 1) / Stride; ++v) store(y + v * lanes, next(v));
  } else {
    for (int64_t v = 0; v * lanes < block.width.output; ++v)
      Some{smaller(lanes, y_end - y - v * lanes)}.store(y + v * lanes, next(v));
  }
}

// Rows [first, end) of the block's own.
template <class Op, int Stride, int Taps, int Pad, int Vectors>
void pool_rows(const PoolBlock block, int64_t first, int64_t end) {
  const PoolAxisWindows& height = block.height;
  const int64_t width = block.width.input;
  const Partial last{(width - 1) % lanes + 1};
  const int64_t step = (height.dilation < height.input ? height.dilation : 0) * width;
  const float* const y_end = block.y + (block.end_row - block.first_row) * block.width.output;
  float* y = block.y + (first - block.first_row) * block.width.output;
  for (int64_t plane = first / height.output; plane * height.output < end; ++plane) {
    const int64_t plane_at = plane * height.input * width - block.x_origin;
    const int64_t top = plane * height.output;
    const int64_t bottom = smaller(height.output, end - top);
    for (int64_t row = first > top ? first - top : 0; row < bottom; ++row, y += block.width.output) {
      const PoolWindow window = height.windows[row];
      const InputRows rows{.first = block.x + (plane_at + window.first * width),
                           .height_taps = window.taps,
                           .height_step = step,
                           .divisor = height.divisors[row]};
      if (window.taps == Taps) [[likely]] {
        pool_row<Op, Stride, Taps, Pad, Taps, Vectors>(block, rows, last, y, y_end);
      } else {
        pool_row<Op, Stride, Taps, Pad, 0, Vectors>(block, rows, last, y, y_end);
      }
    }
  }
}

// Short rows are unrolled whole, but for the last few, which have no room to run over.
template <class Op, int Stride, int Taps, int Pad>
void pool_block(const PoolBlock& block) {
  const int64_t vectors = (block.width.input + lanes - 1) / lanes;
  const int64_t written = (vectors + Stride - 1) / Stride * lanes;
  const int64_t output = block.width.output;
  int64_t first = block.first_row;
  const int64_t roomy_end = block.end_row - written / output;
  if (vectors <= 4 && output <= written && output > written - lanes && roomy_end > first) {
    with_constant<1, 2, 3, 4>(vectors, [&]<int Vectors>(Constant<Vectors>) {
      pool_rows<Op, Stride, Taps, Pad, Vectors>(block, first, roomy_end);
    });
    first = roomy_end;
  }
  pool_rows<Op, Stride, Taps, Pad, 0>(block, first, block.end_row);
}

template <int Stride, int Taps, int Pad>
bool try_window(const PoolBlock& block) {
  if (block.stride != Stride || block.kernel != Taps || block.pad_before != Pad) return false;
  (block.average ? pool_block<Average, Stride, Taps, Pad> : pool_block<Max, Stride, Taps, Pad>)(block);
  return true;
}

}  // namespace

bool pool_small_windows(const PoolBlock& block) {
  const PoolAxisWindows& depth = block.depth;
  if (depth.input != 1 || depth.output != 1 || depth.windows->taps != 1 || *depth.divisors != 1 ||
      block.width.dilation != 1 || block.width.input == 0)
    return false;
  return try_window<2, 2, 0>(block) || try_window<2, 3, 0>(block) || try_window<2, 3, 1>(block) ||
         try_window<1, 3, 1>(block) || try_window<1, 5, 2>(block);
}

}  // namespace temper::cpu::TEMPER_ISA
