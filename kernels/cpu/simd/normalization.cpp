#include "kernels/cpu/simd/declarations.h"
#include "kernels/cpu/simd/functions.h"
#include "kernels/cpu/simd/loops.h"

namespace temper::cpu::TEMPER_ISA {
namespace {

// The variance has a pass of its own: worked out from the sum of squares, it would cancel when the mean is
// large.
template <bool Centred>
void normalize_rows(const LineBlock& given) {
  const LineBlock block = given;
  const auto length = static_cast<double>(block.length);
  for (int64_t row = 0; row < block.lines; ++row) {
    const float* const x = block.x + row * block.stride;
    float* const y = block.y + row * block.y_stride;
    float mean = 0;
    if constexpr (Centred) {
      mean = static_cast<float>(long_sum<4>(block.length, [&](int64_t at, auto piece)
                                                              TEMPER_INLINE { return piece.load(x + at); }) /
                                length);
    }
    const double squares = long_sum<4>(block.length, [&](int64_t at, auto piece) TEMPER_INLINE {
      const Vec offset = piece.load(x + at, mean) - mean;
      return offset * offset;
    });
    const Vec factor = splat(1 / __builtin_sqrtf(static_cast<float>(squares / length) + block.epsilon));
    for_vectors<4>(block.length, [&](int64_t at, int /*way*/, auto piece) TEMPER_INLINE {
      piece.store(y + at, (piece.load(x + at) - mean) * factor);
    });
  }
}

// Each window is summed afresh, since a sliding sum would carry one large or NaN value to every later
// channel.
void lrn_columns(const LineBlock& given) {
  const LineBlock block = given;
  const Vec weight = splat(block.alpha / static_cast<float>(block.window));
  for (int64_t channel = 0; channel < block.length; ++channel) {
    const int64_t first = channel - smaller(channel, (block.window - 1) / 2);
    const int64_t end = smaller(block.length, channel + block.window / 2 + 1);
    for_vectors<1>(block.lines, [&](int64_t column, int /*way*/, auto piece) TEMPER_INLINE {
      Vec sum{};
      for (int64_t c = first; c < end; ++c) {
        const Vec value = piece.load(block.x + c * block.stride + column);
        sum = fma(value, value, sum);
      }
      const Vec base = fma(sum, weight, splat(block.epsilon));
      Vec power = splat(1);
      if (block.beta == 0.75F) {  // The default, and what every model uses.
        const Vec root = square_root(base);
        power = root * square_root(root);
      } else if (block.beta != 0) {
        power = exponential(block.beta * logarithm(base));
      }
      piece.store(block.y + channel * block.y_stride + column,
                  piece.load(block.x + channel * block.stride + column) / power);
    });
  }
}

}  // namespace

LineLeaves normalization_leaves(LineOp op) {
  if (op == LineOp::lrn) return {.columns = lrn_columns};
  return {.rows = op == LineOp::layer_norm ? normalize_rows<true> : normalize_rows<false>};
}

}  // namespace temper::cpu::TEMPER_ISA
