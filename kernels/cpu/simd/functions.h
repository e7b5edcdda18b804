// Elementwise functions on vectors. A NaN goes through each of them.
// The polynomials are minimax fits, printed by scripts/fit_polynomials.py.
#pragma once

#include "kernels/cpu/simd/vec.h"

namespace temper::cpu::TEMPER_ISA {

// Coefficients from the highest power down.
template <class... Floats>
TEMPER_INLINE inline Vec polynomial(Vec x, float first, Floats... rest) {
  Vec sum = splat(first);
  ((sum = fma(sum, x, splat(rest))), ...);
  return sum;
}

// e^x for x from -88 to 88.7, as 2^n e^r with |r| <= ln(2) / 2. At those ends the bits of 2^n become 0 and inf.
TEMPER_INLINE inline Vec exp_in_range(Vec x) {
  // Adding 1.5 * 2^23 rounds to an integer, and leaves it in the low bits; 127 more makes it an exponent field.
  constexpr float rounder = 0x1.8p23F + 127;
  constexpr float log2_e = 0x1.715476p0F;
  constexpr float ln2_high = 0x1.62e4p-1F;  // Short enough that its product with n is exact.
  constexpr float ln2_low = 0x1.7f7d1cp-20F;
  const Vec rounded = fma(x, splat(log2_e), splat(rounder));
  const Vec n = rounded - rounder;
  const Vec r = fma(n, splat(-ln2_low), fma(n, splat(-ln2_high), x));
  const Vec power_of_two = __builtin_bit_cast(Vec, __builtin_bit_cast(Bits, rounded) << 23);
  return polynomial(r, 0.00829031619F, 0.0418979328F, 0.166676362F, 0.499991495F, 0.999999707F, 1.0F) *
         power_of_two;
}

TEMPER_INLINE inline Vec exp_of_nonpositive(Vec x) { return exp_in_range(max(splat(-88.0F), x)); }

TEMPER_INLINE inline Vec exp(Vec x) { return exp_of_nonpositive(min(splat(88.7F), x)); }

TEMPER_INLINE inline Vec relu(Vec x) { return max(Vec{}, x); }

// x P(Z < x). The logarithm of the normal tail is nearly a parabola, so a short polynomial and one exponential
// give the tail with no division and no cancellation. Past 6 the tail is under 1e-9, and is taken as 0.
TEMPER_INLINE inline Vec gelu(Vec x) {
  constexpr float end = 6;
  const Vec distance = __builtin_bit_cast(Vec, __builtin_bit_cast(Bits, x) & 0x7fffffffU);
  const Vec near_tail =
      exp_in_range(polynomial(min(distance, splat(end)), -6.64460103e-07F, 1.15975278e-05F, -5.55022379e-05F,
                              -0.000266206581F, 0.00510674495F, -0.0365217748F, -0.318258855F, -0.797889692F,
                              -0.6931471F));
  const Vec tail = distance < end ? near_tail : Vec{};
  return x * (x < 0 ? tail : 1 - tail);
}

// (1 + tanh(u)) / 2 is 1 / (1 + e^(-2u)), which does not cancel.
TEMPER_INLINE inline Vec gelu_tanh(Vec x) {
  constexpr float linear = -2 * 0.7978845608F;  // sqrt(2 / pi)
  return x / (1 + exp(x * polynomial(x * x, linear * 0.044715F, linear)));
}

}  // namespace temper::cpu::TEMPER_ISA
