// The maths behind kernels/function.h, for one lane or for many. A NaN goes through every function here.
//
// It includes nothing, so that a GPU's run-time compiler can take it too. Whoever includes it first declares,
// in the namespace TEMPER_MATHS_NAMESPACE:
//   Real, Bits      a float or a vector of them, and as many uint32s
//   splat, to_bits, from_bits, fma, square_root
//   max, min        which give their second argument if either is NaN
//   loose_quotient  a division by a number from 1 up, within 2 units in the last place
// and the macros TEMPER_MATHS (a function's qualifiers), TEMPER_LIBM and TEMPER_LIBM2 (a call into the C
// library).
//
// Coefficients that aren't a Taylor series are minimax fits, printed by scripts/fit_polynomials.py.
#pragma once

namespace TEMPER_MATHS_NAMESPACE {

template <class Condition>
TEMPER_MATHS Real truth(Condition holds) {
  return holds ? splat(1) : splat(0);
}

TEMPER_MATHS Real quotient(Real x, Real y) { return x / y; }
TEMPER_MATHS Real magnitude(Real x) { return from_bits(to_bits(x) & 0x7fffffffU); }
TEMPER_MATHS Real with_sign_of(Real size, Real x) {
  return from_bits(to_bits(size) | (to_bits(x) & 0x80000000U));
}
TEMPER_MATHS Real clamp_to_unit(Real x) { return min(splat(1), max(splat(0), x)); }

// All ones is a NaN.
TEMPER_MATHS Real or_nan_of(Real value, Real x) {
  return from_bits(to_bits(value) | (x != x ? ~Bits{} : Bits{}));  // NOLINT(misc-redundant-expression)
}
TEMPER_MATHS Real greatest(Real x, Real y) { return or_nan_of(max(x, y), x); }
TEMPER_MATHS Real least(Real x, Real y) { return or_nan_of(min(x, y), x); }

// Adding a power of two rounds away the bits that no longer fit beside it.
TEMPER_MATHS Real round_to_even(Real x) {
  const Real size = magnitude(x);
  return size < 0x1p23F ? with_sign_of((size + 0x1p23F) - 0x1p23F, x) : x;
}

TEMPER_MATHS Real round_down(Real x) {
  const Real nearest = round_to_even(x);
  return nearest > x ? nearest - 1 : nearest;
}

TEMPER_MATHS Real round_to_f16(Real x) {
  const Real size = magnitude(x);
  const Real shift = max(splat(0.5F), from_bits(to_bits(size) & 0x7f800000U) * 0x1p13F);
  return with_sign_of(size >= 65520 ? from_bits(Bits{} + 0x7f800000U) : (size + shift) - shift, x);
}

TEMPER_MATHS Real round_to_bf16(Real x) {
  const Bits bits = to_bits(x);
  // A NaN is made quiet instead, so that it stays one when its low bits go.
  const Bits rounded =
      (bits & 0x7fffffffU) > 0x7f800000U ? bits | 0x400000U : bits + 0x7fffU + (bits >> 16 & 1U);
  return from_bits(rounded & 0xffff0000U);
}

// Coefficients from the highest power down.
template <class... Floats>
TEMPER_MATHS Real polynomial(Real x, float first, Floats... rest) {
  Real sum = splat(first);
  ((sum = fma(sum, x, splat(rest))), ...);
  return sum;
}

constexpr float ln2_high = 0x1.62e4p-1F;  // Short enough that its product with an exponent is exact.
constexpr float ln2_low = 0x1.7f7d1cp-20F;
constexpr float log2_e = 0x1.715476p0F;
constexpr float rounder = 0x1.8p23F + 127;

// e^x as 2^n e^r, with |r| <= ln(2) / 2.
struct Power {
  Bits biased;  // Its low bits are n + 127.
  Real fraction;
};

TEMPER_MATHS Power split_power(Real x) {
  const Real rounded = fma(x, splat(log2_e), splat(rounder));
  const Real n = rounded - rounder;
  const Real r = fma(n, splat(-ln2_low), fma(n, splat(-ln2_high), x));
  return {to_bits(rounded),
          polynomial(r, 0.00829031766F, 0.0418979364F, 0.166676362F, 0.499991495F, 0.999999707F, 1.0F)};
}

// For x up to 88.7. It gives 0 in place of most subnormals, and inf from 88.4 on.
TEMPER_MATHS Real quick_exponential(Real x) {
  const Power power = split_power(max(splat(-88), x));
  return power.fraction * from_bits(power.biased << 23);
}

// With 2^n in two halves, it underflows and overflows where it should.
TEMPER_MATHS Real exponential(Real x) {
  const Power power = split_power(min(splat(89), max(splat(-105), x)));
  const Bits both = (power.biased + 127U) & 0x1ffU;
  return power.fraction * from_bits(both >> 1 << 23) * from_bits((both - (both >> 1)) << 23);
}

// e^(scale x) - 1, for x <= 0 and a scale of 1 or 2, which goes into the constants.
// It is 2^n (e^r - 1) + (2^n - 1), which does not cancel.
TEMPER_MATHS Real exp_minus_one(Real x, float scale = 1) {
  const Real bounded = max(splat(-20), x);
  const Real rounded = fma(bounded, splat(scale * log2_e), splat(rounder));
  const Real r = fma(rounded - rounder, splat((-ln2_high - ln2_low) / scale), bounded);
  const Real power = from_bits(to_bits(rounded) << 23);
  const float square = scale * scale;
  const float cube = square * scale;
  const Real slope = polynomial(r, 0.00138888755F * cube * cube, 0.00836906956F * cube * square,
                                0.0416671362F * cube * scale, 0.166665062F * cube, 0.499999981F * square,
                                1.00000001F * scale);
  return fma(power * r, slope, power - 1);
}

// log(1 + f) for f from -0.3 to 1, by the series of 2 atanh(s) with s = f / (2 + f), where 2s is f - sf.
TEMPER_MATHS Real log_one_plus(Real f) {
  const Real s = loose_quotient(f, 2 + f);
  const Real z = s * s;
  const Real rest =
      z * polynomial(z, 2.0F / 15, 2.0F / 13, 2.0F / 11, 2.0F / 9, 2.0F / 7, 2.0F / 5, 2.0F / 3);
  return fma(s, rest - f, f);
}

// x is 2^n m, with m within a factor of sqrt(2) of 1.
TEMPER_MATHS Real logarithm(Real x) {
  constexpr unsigned root_half = 0x3f3504f3;
  const Real infinite = from_bits(Bits{} + 0x7f800000U);
  const Bits moved = to_bits(x < 0x1p-126F ? x * 0x1p23F : x) + (0x3f800000U - root_half);
  const Real biased = from_bits(moved >> 23 | 0x4b000000U) - 0x1p23F;
  const Real n = biased - (x < 0x1p-126F ? splat(127 + 23) : splat(127));
  const Real m = from_bits((moved & 0x7fffffU) + root_half);
  const Real finite = fma(n, splat(ln2_high), fma(n, splat(ln2_low), log_one_plus(m - 1)));
  const Real not_positive = x == 0 ? -infinite : from_bits(~Bits{});
  return x > 0 ? (x == infinite ? x : finite) : not_positive;
}

TEMPER_MATHS Real hyperbolic_tangent(Real x) {
  const Real e = exp_minus_one(from_bits(to_bits(x) | 0x80000000U), 2);
  return with_sign_of(magnitude(loose_quotient(e, 2 + e)), x);
}

TEMPER_MATHS Real logistic(Real x) {
  const Real e = quick_exponential(-magnitude(x));
  return loose_quotient(x < 0 ? e : splat(1), 1 + e);
}

// log(1 + e^x)
TEMPER_MATHS Real soft_ramp(Real x) {
  return max(splat(0), x) + log_one_plus(quick_exponential(-magnitude(x)));
}

// With e = e^x, it is ((1 + e)^2 - 1) / ((1 + e)^2 + 1).
TEMPER_MATHS Real tanh_of_soft_ramp(Real x) {
  const Real e = quick_exponential(min(splat(20), x));
  const Real above = fma(e, e, e + e);
  return quotient(above, above + 2);
}

// Past this, P(Z < x) is within 2e-8 of 0 or 1, and is taken as that.
constexpr float normal_end = 5.5F;

// (P(Z < x) - 1/2) / x
TEMPER_MATHS Real normal_slope(Real square) {
  return loose_quotient(
      polynomial(square, 2.27492538e-08F, 6.3521324e-06F, 0.000168827704F, 0.00467727293F, 0.0338528448F,
                 0.398942235F),
      polynomial(square, 1.19750176e-06F, 7.36481568e-05F, 0.0018844563F, 0.0286459854F, 0.251522416F, 1.0F));
}

TEMPER_MATHS Real normal_probability(Real x) {
  const Real below_one = x > normal_end ? splat(1) : max(splat(0), fma(x, normal_slope(x * x), splat(0.5F)));
  return x < -normal_end ? splat(0) : below_one;
}

// 2 P(Z < sqrt(2) x) - 1
TEMPER_MATHS Real error_function(Real x) {
  const Real square = 2 * x * x;
  const Real size = min(splat(1), magnitude(x) * (2.828427125F * normal_slope(square)));
  return with_sign_of(square > normal_end * normal_end ? splat(1) : size, x);
}

// (1 + tanh(u)) / 2 is 1 / (1 + e^(-2u)), which does not cancel.
TEMPER_MATHS Real gelu_tanh_divisor(Real x) {
  constexpr float linear = -2 * 0.7978845608F;  // sqrt(2 / pi)
  return 1 + quick_exponential(min(splat(88.7F), x * polynomial(x * x, linear * 0.044715F, linear)));
}

}  // namespace TEMPER_MATHS_NAMESPACE
