// Each window is summed afresh, since a sliding sum would carry one large or NaN value to every later
// channel.
#include "kernels/cpu/rowwise/microkernels.h"
#include "kernels/cpu/simd/functions.h"
#include "kernels/cpu/simd/loops.h"

namespace temper::cpu::TEMPER_ISA {
namespace {

// The default, and what every model uses.
constexpr float usual_beta = 0.75F;

// Between this and its inverse, nothing in three_quarters_down overflows or underflows.
constexpr float most_quick_base = 0x1p100F;

// base^-0.75, with no division. If q is about base^-0.25, and base q^4 is 1 - e, it is q^3 (1 - e)^-0.75.
TEMPER_INLINE inline Vec three_quarters_down(Vec base) {
  const Vec half_down = rough_inverse_root(base);
  const Vec q = half_down * rough_inverse_root(half_down);
  const Vec square = q * q;
  const Vec cube = square * q;
  const Vec e = fma(-base * square, square, splat(1));
  return fma(cube * e, polynomial(e, 21.0F / 32, usual_beta), cube);
}

Vec power_of(Vec base, float beta) {
  if (beta != usual_beta) return beta == 0 ? splat(1) : exponential(beta * logarithm(base));
  const Vec root = square_root(base);
  return root * square_root(root);
}

}  // namespace

void lrn_columns(const LineBlock& given) {
  const LineBlock block = given;
  const Vec weight = splat(block.alpha / static_cast<float>(block.window));
  const bool may_be_quick =
      block.beta == usual_beta && block.alpha >= 0 && block.epsilon > 1 / most_quick_base;
  for (int64_t channel = 0; channel < block.length; ++channel) {
    const int64_t first = channel - smaller(channel, (block.window - 1) / 2);
    const int64_t end = smaller(block.length, channel + block.window / 2 + 1);
    const float* const x = block.x + channel * block.stride;
    float* const y = block.y + channel * block.y_stride;
    for_vector_groups<4>(
        block.lines, [&]<int Vectors>(int64_t column, Constant<Vectors>, auto piece) TEMPER_INLINE {
          if (block.prefetch != 0) {
            prefetch_vectors<Vectors>(block.x + column, end * block.stride);
            prefetch_vectors<Vectors>(y + column, block.y_stride);
          }
          Vec values[Vectors] = {};
          for (int64_t c = first; c < end; ++c) {
            TEMPER_UNROLL for (int v = 0; v < Vectors; ++v) {
              const Vec value = piece.load(block.x + c * block.stride + column + v * lanes);
              values[v] = fma(value, value, values[v]);
            }
          }
          Vec all{};
          TEMPER_UNROLL for (Vec& value : values) {
            value = fma(value, weight, splat(block.epsilon));
            all += value;
          }
          if (may_be_quick && all_below(all, most_quick_base)) {
            TEMPER_UNROLL for (int v = 0; v < Vectors; ++v) values[v] =
                piece.load(x + column + v * lanes) * three_quarters_down(values[v]);
          } else {
            TEMPER_UNROLL for (int v = 0; v < Vectors; ++v) values[v] =
                piece.load(x + column + v * lanes) / power_of(values[v], block.beta);
          }
          TEMPER_UNROLL for (int v = 0; v < Vectors; ++v) piece.store(y + column + v * lanes, values[v]);
        });
  }
}

}  // namespace temper::cpu::TEMPER_ISA
