// layer_norm and rms_norm, along rows.
#include "kernels/cpu/rowwise/microkernels.h"
#include "kernels/cpu/simd/functions.h"
#include "kernels/cpu/simd/loops.h"

namespace temper::cpu::TEMPER_ISA {
namespace {

constexpr int norm_unroll = 4;

// `Terms` is how many of the scale and the shift there are.
template <int Terms>
TEMPER_INLINE inline void write_row(const LineBlock& block, int64_t row, float mean, float factor) {
  const float* const x = block.x + row * block.stride;
  float* const y = block.y + row * block.y_stride;
  for_vector_groups<norm_unroll>(
      block.length, [&]<int Vectors>(int64_t start, Constant<Vectors>, auto piece) TEMPER_INLINE {
        if (block.prefetch != 0) prefetch_vectors<Vectors>(y + start, block.prefetch);
        TEMPER_UNROLL for (int64_t v = 0; v < Vectors; ++v) {
          const int64_t at = start + v * lanes;
          Vec value = (piece.load(x + at) - mean) * factor;
          if constexpr (Terms == 1) value *= piece.load(block.scale + at);
          if constexpr (Terms == 2)
            value = fma(value, piece.load(block.scale + at), piece.load(block.shift + at));
          piece.store(y + at, value);
        }
      });
}

// The variance has a pass of its own: worked out from the sum of squares, it would cancel when the mean is
// large. That pass finds its rows in L1, and fetches the next.
template <bool Centred>
void normalize_rows(const LineBlock& given) {
  const LineBlock block = given;
  const auto length = static_cast<double>(block.length);
  const int64_t rows = smaller(block.rows, lanes);
  const int64_t terms = (block.scale != nullptr ? 1 : 0) + (block.shift != nullptr ? 1 : 0);
  for (int64_t first = 0; first < block.lines; first += rows) {
    const int64_t count = smaller(rows, block.lines - first);
    const auto x = [&](int64_t r) { return block.x + (first + r) * block.stride; };
    float means[lanes] = {};
    if constexpr (Centred) {
      store(means, sum_each_line<norm_unroll>(count, block.length, length,
                                              [&]<int Vectors>(int64_t r, int64_t at, Constant<Vectors>,
                                                               auto piece, Vec* sums) TEMPER_INLINE {
                                                TEMPER_UNROLL for (int v = 0; v < Vectors; ++v) sums[v] +=
                                                    piece.load(x(r) + at + v * lanes);
                                              }));
    }
    const Vec variances = sum_each_line<norm_unroll>(
        count, block.length, length,
        [&]<int Vectors>(int64_t r, int64_t at, Constant<Vectors>, auto piece, Vec* sums) TEMPER_INLINE {
          if (block.prefetch != 0) prefetch_vectors<Vectors>(x(r) + at, rows * block.stride);
          TEMPER_UNROLL for (int v = 0; v < Vectors; ++v) {
            const Vec offset = piece.load(x(r) + at + v * lanes, means[r]) - means[r];
            sums[v] = fma(offset, offset, sums[v]);
          }
        });
    float factors[lanes];
    store(factors, 1 / square_root(variances + block.epsilon));
    for (int64_t r = 0; block.means != nullptr && r < count; ++r) {
      block.means[first + r] = means[r];
      if (block.inverse_deviations != nullptr) block.inverse_deviations[first + r] = factors[r];
    }
    with_constant<0, 1, 2>(terms, [&]<int Terms>(Constant<Terms>) TEMPER_INLINE {
      for (int64_t r = 0; r < count; ++r) write_row<Terms>(block, first + r, means[r], factors[r]);
    });
  }
}

}  // namespace

LineMicrokernels normalization_microkernels(bool centred) {
  return {.rows = centred ? normalize_rows<true> : normalize_rows<false>, .affine = true};
}

}  // namespace temper::cpu::TEMPER_ISA
