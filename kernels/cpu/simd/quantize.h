// Vectors of floats to 8-bit integers and back. The rule for intrinsics is that of vec.h.
#pragma once

#include "kernels/cpu/simd/functions.h"

namespace temper::cpu::TEMPER_ISA {

using UnsignedChars = uint8_t __attribute__((vector_size(lanes)));

TEMPER_INLINE inline Vec to_floats(Mask integers) { return __builtin_convertvector(integers, Vec); }

// Ties go to even. `x` must be within 2^22.
TEMPER_INLINE inline Mask nearest_integers(Vec x) {
#if TEMPER_AVX512
  return __builtin_bit_cast(Mask, _mm512_maskz_cvtps_epi32(first_lanes(lanes), x));
#elif TEMPER_AVX2
  return __builtin_bit_cast(Mask, _mm256_cvtps_epi32(x));
#else
  return __builtin_convertvector(round_to_even(x), Mask);
#endif
}

TEMPER_INLINE inline Mask zero_extend_bytes(const void* from) {
#if TEMPER_AVX512
  return __builtin_bit_cast(Mask, _mm512_maskz_cvtepu8_epi32(first_lanes(lanes), load<__m128i>(from)));
#elif TEMPER_AVX2
  return __builtin_bit_cast(Mask, _mm256_cvtepu8_epi32(_mm_loadu_si64(from)));
#else
  return __builtin_convertvector(load<UnsignedChars>(from), Mask);
#endif
}

// The low byte of each lane.
TEMPER_INLINE inline void store_bytes(void* to, Mask integers) {
#if TEMPER_AVX2
  const auto bytes = __builtin_bit_cast(__m256i, integers & 0xff);
  const __m128i words = _mm_packs_epi32(_mm256_castsi256_si128(bytes), _mm256_extracti128_si256(bytes, 1));
  _mm_storeu_si64(to, _mm_packus_epi16(words, words));
#else
  store(to, __builtin_convertvector(integers, UnsignedChars));
#endif
}

// Function::quantize with one scale and one zero point, to the bit, but with no division where there is an
// FMA: one correction of a product with the rounded reciprocal gives the rounded quotient (Brisebarre, Muller
// and Raina, 2004), unless something overflows or underflows on the way.
class Quantizer {
 public:
  Quantizer(float scale, float zero_point, float least, float most)
      : multiplies_(has_fma && scale >= 0x1p-60F && scale <= 0x1p60F),
        scale_(splat(scale)),
        reciprocal_(splat(1 / scale)),
        low_(splat((least - zero_point) * (multiplies_ ? scale : 1))),
        high_(splat((most - zero_point) * (multiplies_ ? scale : 1))),
        zero_point_(Mask{} + static_cast<int32_t>(zero_point)) {}

  TEMPER_INLINE Mask operator()(Vec x) const {
    if (!multiplies_) return nearest_integers(min(high_, max(x / scale_, low_))) + zero_point_;
    x = min(high_, max(x, low_));
    const Vec rough = x * reciprocal_;
    return nearest_integers(fma(fma(-rough, scale_, x), reciprocal_, rough)) + zero_point_;
  }

 private:
  bool multiplies_;
  Vec scale_;
  Vec reciprocal_;
  Vec low_;  // Where x saturates, or without `multiplies_`, where the quotient does.
  Vec high_;
  Mask zero_point_;
};

}  // namespace temper::cpu::TEMPER_ISA
