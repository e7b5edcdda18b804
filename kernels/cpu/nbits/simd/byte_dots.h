// Three exact ways to multiply four unsigned bytes of weights in each lane by four signed ones of x, which
// are never -128. The rule for intrinsics is that of vec.h.
#pragma once

#include "kernels/cpu/simd/dot_products.h"

namespace temper::cpu::TEMPER_ISA {

enum class ByteDot : uint8_t {
  vnni,
  // The weights are below 16. Each half of a lane has a sum of its own, which holds `nibble_stretch`
  // elements.
  nibbles,
  // It takes 128 from the weights, and gives their signs to x. Two products then fit in 16 bits.
  centred_bytes,
};

constexpr int64_t nibble_stretch = 32;

// Both give, in each half of a lane, the sum of the two products of its bytes.
#if TEMPER_AVX512

TEMPER_INLINE inline Bits unsigned_pairs(Bits w, Bits x) {
  return __builtin_bit_cast(
      Bits, _mm512_maddubs_epi16(__builtin_bit_cast(__m512i, w), __builtin_bit_cast(__m512i, x)));
}
TEMPER_INLINE inline Bits signed_pairs(Bits w, Bits x) {
  const auto weights = __builtin_bit_cast(__m512i, w);
  const auto bytes = __builtin_bit_cast(__m512i, x);
  const __m512i with_signs = _mm512_mask_sub_epi8(bytes, _mm512_movepi8_mask(weights), __m512i{}, bytes);
  return __builtin_bit_cast(Bits, _mm512_maddubs_epi16(_mm512_abs_epi8(weights), with_signs));
}

#elif TEMPER_AVX2

TEMPER_INLINE inline Bits unsigned_pairs(Bits w, Bits x) {
  return __builtin_bit_cast(
      Bits, _mm256_maddubs_epi16(__builtin_bit_cast(__m256i, w), __builtin_bit_cast(__m256i, x)));
}
TEMPER_INLINE inline Bits signed_pairs(Bits w, Bits x) {
  const auto weights = __builtin_bit_cast(__m256i, w);
  return __builtin_bit_cast(Bits,
                            _mm256_maddubs_epi16(_mm256_abs_epi8(weights),
                                                 _mm256_sign_epi8(__builtin_bit_cast(__m256i, x), weights)));
}

#else

TEMPER_INLINE inline Bits signed_pairs(Bits w, Bits x) {
  const auto pairs = [](Bits bytes, int odd) TEMPER_INLINE {
    return __builtin_bit_cast(PairLanes, signed_byte_pairs(bytes, odd));
  };
  return __builtin_bit_cast(Bits, pairs(w, 0) * pairs(x, 0) + pairs(w, 1) * pairs(x, 1));
}
// Only for weights below 128.
TEMPER_INLINE inline Bits unsigned_pairs(Bits w, Bits x) { return signed_pairs(w, x); }

#endif

TEMPER_INLINE inline void add_lane_halves(Bits& sum, Bits halves) {
  add_pair_products(sum, halves, Bits{} + 0x00010001U);
}

template <ByteDot Dot>
TEMPER_INLINE inline void add_byte_dot(Bits& sum, Bits w, Bits x) {
  if constexpr (Dot == ByteDot::vnni) {
    add_byte_products(sum, w, x);
  } else if constexpr (Dot == ByteDot::centred_bytes) {
    add_lane_halves(sum, signed_pairs(w ^ 0x80808080U, x));
  } else {
    auto held = __builtin_bit_cast(PairLanes, sum) + __builtin_bit_cast(PairLanes, unsigned_pairs(w, x));
#if TEMPER_AVX512 || TEMPER_AVX2
    asm volatile("" : "+v"(held));  // Or g++ does all the multiplications first, and spills them.
#endif
    sum = __builtin_bit_cast(Bits, held);
  }
}

}  // namespace temper::cpu::TEMPER_ISA
