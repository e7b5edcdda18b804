// The exponential of a softmax, where it is much of the work. The rule for intrinsics is that of vec.h.
#pragma once

#include "kernels/cpu/simd/functions.h"

namespace temper::cpu::TEMPER_ISA {

// e^x for x <= 0, with 0 in place of subnormals, which some processors are slow on. Its relative error may
// grow to 2^-23 |x|. AVX-512 splits a power of two, and puts it together again, in one instruction each.
TEMPER_INLINE inline Vec exponential_to_one(Vec x) {
#if TEMPER_AVX512
  const Vec power = x * log2_e;
  const Vec fraction =
      _mm512_maskz_reduce_ps(first_lanes(lanes), power, _MM_FROUND_TO_NEG_INF | _MM_FROUND_NO_EXC);
  return _mm512_maskz_scalef_ps(
      _mm512_cmp_ps_mask(power, splat(-126), _CMP_NLT_UQ),
      polynomial(fraction, 0.00186713492F, 0.00901702005F, 0.0557999204F, 0.240164448F, 0.693151312F, 1.0F),
      power);
#else
  return quick_exponential(x);
#endif
}

}  // namespace temper::cpu::TEMPER_ISA
