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

// e^x for x from -88 to 88.7, as 2^n e^r with |r| <= ln(2) / 2. At those ends the bits of 2^n become 0 and
// inf.
TEMPER_INLINE inline Vec exp_in_range(Vec x) {
  // Adding 1.5 * 2^23 rounds to an integer, and leaves it in the low bits; 127 more makes it an exponent
  // field.
  constexpr float rounder = 0x1.8p23F + 127;
  constexpr float log2_e = 0x1.715476p0F;
  constexpr float ln2_high = 0x1.62e4p-1F;  // Short enough that its product with n is exact.
  constexpr float ln2_low = 0x1.7f7d1cp-20F;
  const Vec rounded = fma(x, splat(log2_e), splat(rounder));
  const Vec n = rounded - rounder;
  const Vec r = fma(n, splat(-ln2_low), fma(n, splat(-ln2_high), x));
  const Vec power_of_two = __builtin_bit_cast(Vec, __builtin_bit_cast(Bits, rounded) << 23);
  return polynomial(r, 0.00829031766F, 0.0418979364F, 0.166676362F, 0.499991495F, 0.999999707F, 1.0F) *
         power_of_two;
}

TEMPER_INLINE inline Vec exp_of_nonpositive(Vec x) { return exp_in_range(max(splat(-88.0F), x)); }

TEMPER_INLINE inline Vec exp(Vec x) { return exp_of_nonpositive(min(splat(88.7F), x)); }

TEMPER_INLINE inline Vec relu(Vec x) { return max(Vec{}, x); }

// x P(Z < x), with P(Z < x) - 1/2 as an odd rational function. Past `end`, P is within 2e-8 of 0 or 1, and is
// taken as that.
TEMPER_INLINE inline Vec gelu(Vec x) {
  constexpr float end = 5.5F;
  const Vec square = x * x;
  const Vec ratio =
      polynomial(square, 2.27492538e-08F, 6.3521324e-06F, 0.000168827704F, 0.00467727293F, 0.0338528448F,
                 0.398942235F) /
      polynomial(square, 1.19750176e-06F, 7.36481568e-05F, 0.0018844563F, 0.0286459854F, 0.251522416F, 1.0F);
  const Vec below_one = x > end ? splat(1) : fma(x, ratio, splat(0.5F));
  return x * (x < -end ? Vec{} : below_one);
}

// (1 + tanh(u)) / 2 is 1 / (1 + e^(-2u)), which does not cancel.
TEMPER_INLINE inline Vec gelu_tanh(Vec x) {
  constexpr float linear = -2 * 0.7978845608F;  // sqrt(2 / pi)
  return x / (1 + exp(x * polynomial(x * x, linear * 0.044715F, linear)));
}

}  // namespace temper::cpu::TEMPER_ISA
