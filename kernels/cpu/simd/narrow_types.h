// Vectors of f16, bf16 and i8, to and from floats. The rule for intrinsics is that of vec.h.
#pragma once

#include "kernels/cpu/simd/functions.h"
#include "kernels/cpu/simd/loops.h"

namespace temper::cpu::TEMPER_ISA {

enum class Half : uint16_t {};
enum class Brain : uint16_t {};

using Shorts = uint16_t __attribute__((vector_size(lanes * sizeof(uint16_t))));
using Chars = int8_t __attribute__((vector_size(lanes)));

#if TEMPER_AVX512

inline Bits zero_extend(const void* from) {
  return __builtin_bit_cast(Bits, _mm512_maskz_cvtepu16_epi32(first_lanes(lanes), load<__m256i>(from)));
}
inline Mask sign_extend(const int8_t* from) {
  return __builtin_bit_cast(Mask, _mm512_maskz_cvtepi8_epi32(first_lanes(lanes), load<__m128i>(from)));
}
inline Vec widened(const Half* from) {
  return _mm512_maskz_cvtph_ps(first_lanes(lanes), load<__m256i>(from));
}
inline void store_narrowed(Half* to, Vec value) {
  store(to, _mm512_maskz_cvtps_ph(first_lanes(lanes), value, _MM_FROUND_TO_NEAREST_INT));
}

#elif TEMPER_AVX2

inline Bits zero_extend(const void* from) {
  return __builtin_bit_cast(Bits, _mm256_cvtepu16_epi32(load<__m128i>(from)));
}
inline Mask sign_extend(const int8_t* from) {
  return __builtin_bit_cast(Mask, _mm256_cvtepi8_epi32(_mm_loadu_si64(from)));
}
inline Vec widened(const Half* from) { return _mm256_cvtph_ps(load<__m128i>(from)); }
inline void store_narrowed(Half* to, Vec value) {
  store(to, _mm256_cvtps_ph(value, _MM_FROUND_TO_NEAREST_INT));
}

#else

inline Bits zero_extend(const void* from) { return __builtin_convertvector(load<Shorts>(from), Bits); }
inline Mask sign_extend(const int8_t* from) { return __builtin_convertvector(load<Chars>(from), Mask); }

// Scaled by 2^-112, a half's exponent and fraction are the top bits of a float's, subnormals included.
inline Vec widened(const Half* from) {
  const Bits bits = zero_extend(from);
  const Bits moved = (bits & 0x7fffU) << 13;
  const Vec size = from_bits(moved) * 0x1p112F;
  return with_sign_of(size >= 0x1p16F ? from_bits(moved | 0x7f800000U) : size, from_bits(bits << 16));
}

inline void store_narrowed(Half* to, Vec value) {
  const Bits moved = to_bits(magnitude(round_to_f16(value)) * 0x1p-112F) >> 13;
  store(to, __builtin_convertvector((moved & 0x7fffU) | (to_bits(value) >> 16 & 0x8000U), Shorts));
}

#endif

inline Vec widened(const Brain* from) { return from_bits(zero_extend(from) << 16); }
inline Vec widened(const int8_t* from) { return __builtin_convertvector(sign_extend(from), Vec); }
inline void store_narrowed(Brain* to, Vec value) {
  store(to, __builtin_convertvector(to_bits(round_to_bf16(value)) >> 16, Shorts));
}

template <class Piece>
TEMPER_INLINE inline Vec load_widened(const float* from, Piece piece) {
  return piece.load(from);
}

template <class Stored>
  requires(sizeof(Stored) < sizeof(float))
TEMPER_INLINE inline Vec load_widened(const Stored* from, Full /*piece*/) {
  return widened(from);
}

template <class Stored>
  requires(sizeof(Stored) < sizeof(float))
Vec load_widened(const Stored* from, Partial piece) {
  Stored padded[lanes] = {};
  __builtin_memcpy(padded, from, piece.count * sizeof(Stored));
  return widened(padded);
}

}  // namespace temper::cpu::TEMPER_ISA
