// kernels/maths.h, on vectors.
#pragma once

#include "kernels/cpu/simd/vec.h"

namespace temper::cpu::TEMPER_ISA {

using Real = Vec;

TEMPER_INLINE inline Bits to_bits(Vec value) { return __builtin_bit_cast(Bits, value); }
TEMPER_INLINE inline Vec from_bits(Bits bits) { return __builtin_bit_cast(Vec, bits); }

TEMPER_INLINE inline Vec loose_quotient(Vec x, Vec y) { return x / y; }

template <class Scalar>
TEMPER_INLINE inline Vec each_lane(Vec x, Vec y, const Scalar& scalar) {
  float xs[lanes];
  float ys[lanes];
  store(xs, x);
  store(ys, y);
#pragma GCC unroll 1
  for (int64_t lane = 0; lane < lanes; ++lane) xs[lane] = scalar(xs[lane], ys[lane]);
  return load(xs);
}

// With -fno-math-errno, this is vectorised.
inline Vec square_root(Vec x) {
  return each_lane(x, x, [](float a, float /*same*/) { return __builtin_sqrtf(a); });
}

}  // namespace temper::cpu::TEMPER_ISA

#define TEMPER_MATHS_NAMESPACE temper::cpu::TEMPER_ISA
#define TEMPER_MATHS TEMPER_INLINE inline
#define TEMPER_LIBM(name, x) each_lane(x, x, [](float a, float) { return __builtin_##name(a); })
#define TEMPER_LIBM2(name, x, y) each_lane(x, y, [](float a, float b) { return __builtin_##name(a, b); })

#include "kernels/maths.h"
