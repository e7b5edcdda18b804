// Pooling of one channel, with any window.
#include "kernels/cpu/pool/simd/pooling.h"

namespace temper::cpu::TEMPER_ISA {
namespace {

// Lanes past the end of the row get the identity, as the padding that follows it must.
template <class Op>
TEMPER_INLINE inline void combine_rows(const InputRows rows, int64_t width, float* to) {
  with_constant<2, 3, 0>(
      rows.depth_taps == 1 ? rows.height_taps : 0, [&]<int Taps>(Constant<Taps>) TEMPER_INLINE {
        for_vectors<1>(width, [&](int64_t at, int /*way*/, auto piece) TEMPER_INLINE {
          const auto slice = [&](int64_t d) TEMPER_INLINE {
            return combine_taps<Op, Taps>(rows.height_taps, [&](int64_t h) TEMPER_INLINE {
              return piece.load(rows.first + d * rows.depth_step + h * rows.height_step + at, Op::identity);
            });
          };
          store(to + at, combine_taps < Op, Taps == 0 ? 0 : 1 > (rows.depth_taps, slice));
        });
      });
}

// `Stride` is 1, 2, or 0 for any other.
template <int Stride>
TEMPER_INLINE inline Vec load_strided(const float* from, int64_t stride, int64_t count) {
  if constexpr (Stride == 1) return load(from);
  if constexpr (Stride == 2) return even_lanes(load(from), load(from + lanes));
  Vec values{};
  for (int64_t lane = 0; lane < smaller(count, lanes); ++lane) values[lane] = from[lane * stride];
  return values;
}

// Pooling is separable. First the input rows under an output row are combined into one padded row, and then
// windows slide along that. Doing several rows of each step at a time keeps the second step's unaligned loads
// from waiting on the first one's stores.
template <class Op, int Stride, int Taps>
void planes(const PoolBlock block) {
  for (int64_t at = 0; at < block.rows * block.pitch; at += lanes)
    store(block.scratch + at, splat(Op::identity));
  const int64_t stride = Stride == 0 ? block.stride : Stride;
  RowCursor cursor(block);
  for (int64_t first = block.first_row, count = 0; first < block.end_row; first += count) {
    count = smaller(block.rows, block.end_row - first);
    float divisors[max_pool_rows];
    for (int64_t r = 0; r < count; ++r) {
      const InputRows rows = cursor.next();
      divisors[r] = rows.divisor;
      combine_rows<Op>(rows, block.width.input, block.scratch + r * block.pitch + block.pad_before);
    }
    for (int64_t r = 0; r < count; ++r) {
      const float* const padded = block.scratch + r * block.pitch;
      float* const y = block.y + (first - block.first_row + r) * block.width.output;
      for_vectors<1>(block.width.output, [&](int64_t at, int /*way*/, auto piece) TEMPER_INLINE {
        const Vec value = combine_taps<Op, Taps>(block.kernel, [&](int64_t tap) TEMPER_INLINE {
          return load_strided<Stride>(padded + at * stride + tap * block.width.dilation, stride,
                                      block.width.output - at);
        });
        piece.store(y + at, Op::finish(Stride == 2 ? in_order(value) : value,
                                       load(block.width.divisors + at) * divisors[r]));
      });
    }
  }
}

}  // namespace

void pool_planes(const PoolBlock& block) {
  if (pool_small_windows(block)) return;
  with_constant<1, 2, 0>(block.stride, [&]<int Stride>(Constant<Stride>) {
    with_constant<2, 3, 0>(Stride == 0 ? 0 : block.kernel, [&]<int Taps>(Constant<Taps>) {
      constexpr int taps = Stride == 0 ? 0 : Taps;
      (block.average ? planes<Average, Stride, taps> : planes<Max, Stride, taps>)(block);
    });
  });
}

}  // namespace temper::cpu::TEMPER_ISA
