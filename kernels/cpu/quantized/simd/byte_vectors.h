// Whole vectors of bytes: parts of them in memory, and how they are made from four others. The rule for
// intrinsics is that of vec.h.
#pragma once

#include "kernels/cpu/quantized/microkernels.h"
#include "kernels/cpu/simd/dot_products.h"
#include "kernels/cpu/simd/loops.h"
#include "kernels/cpu/simd/quantize.h"

namespace temper::cpu::TEMPER_ISA {

constexpr int64_t byte_lanes = sizeof(Bits);

using ByteLanes = uint8_t __attribute__((vector_size(byte_lanes)));

TEMPER_INLINE inline Bits in_every_byte(uint8_t byte) { return Bits{} + byte * 0x01010101U; }

// These touch only the first `count` bytes, from 0 to a whole vector. The others load as zero.
#if TEMPER_AVX512

TEMPER_INLINE inline __mmask64 leading_bytes(int64_t count) {
  return count == byte_lanes ? ~__mmask64{} : (__mmask64{1} << count) - 1;
}
TEMPER_INLINE inline Bits load_leading_bytes(const void* from, int64_t count) {
  return __builtin_bit_cast(Bits, _mm512_maskz_loadu_epi8(leading_bytes(count), from));
}
TEMPER_INLINE inline void store_leading_bytes(void* to, int64_t count, Bits bytes) {
  _mm512_mask_storeu_epi8(to, leading_bytes(count), __builtin_bit_cast(__m512i, bytes));
}
TEMPER_INLINE inline Bits extend_leading_bytes(const void* from, int64_t count) {
  return __builtin_bit_cast(
      Bits, _mm512_maskz_cvtepu8_epi32(first_lanes(lanes), _mm_maskz_loadu_epi8(first_lanes(count), from)));
}

#else

inline Bits load_fewer_bytes(const void* from, int64_t count) {
#if TEMPER_AVX2
  if (count % 4 == 0) return to_bits(load_first(static_cast<const float*>(from), count / 4));
#endif
  uint8_t bytes[byte_lanes] = {};
  __builtin_memcpy(bytes, from, count);
  return load<Bits>(bytes);
}
TEMPER_INLINE inline Bits load_leading_bytes(const void* from, int64_t count) {
  return count == byte_lanes ? load<Bits>(from) : load_fewer_bytes(from, count);
}
TEMPER_INLINE inline void store_leading_bytes(void* to, int64_t count, Bits bytes) {
  uint8_t stored[byte_lanes];
  store(stored, bytes);
  __builtin_memcpy(to, stored, count);
}
TEMPER_INLINE inline Bits extend_leading_bytes(const void* from, int64_t count) {
  if (count == lanes) return __builtin_bit_cast(Bits, zero_extend_bytes(from));
  const Bits bytes = load_fewer_bytes(from, count);
  return __builtin_bit_cast(Bits, zero_extend_bytes(&bytes));
}

#endif

// For a count that is mostly that of the lanes of so many vectors.
template <int Vectors>
TEMPER_INLINE inline void store_some_vectors(void* to, int64_t count, Bits bytes) {
#if TEMPER_AVX512
  count == byte_lanes ? store(to, bytes) : store_leading_bytes(to, count, bytes);
#else
  count == Vectors* lanes ? store_leading_bytes(to, Vectors * lanes, bytes)
                          : store_leading_bytes(to, count, bytes);
#endif
}

// x86 packs and unpacks within each 16 bytes. These put the words in order after the one, and before the
// other.
constexpr int word_after_packing(int lane) { return lane % (lanes / 4) * 4 + lane / (lanes / 4); }
constexpr int word_before_unpacking(int lane) { return lane % 4 * (lanes / 4) + lane / 4; }

template <auto Source>
TEMPER_INLINE inline Bits permute_words(Bits words) {
  return to_bits(shuffle<Source>(from_bits(words), from_bits(words)));
}

// The four vectors plus `zero_point`, saturated to u8. The zero point is in each half of a lane.
TEMPER_INLINE inline Bits saturate_to_bytes(const Mask (&integers)[4], Bits zero_point) {
#if TEMPER_AVX512
  const auto pair = [&](int i) TEMPER_INLINE {
    return _mm512_adds_epi16(_mm512_packs_epi32(__builtin_bit_cast(__m512i, integers[i]),
                                                __builtin_bit_cast(__m512i, integers[i + 1])),
                             __builtin_bit_cast(__m512i, zero_point));
  };
  return permute_words<word_after_packing>(__builtin_bit_cast(Bits, _mm512_packus_epi16(pair(0), pair(2))));
#elif TEMPER_AVX2
  const auto pair = [&](int i) TEMPER_INLINE {
    return _mm256_adds_epi16(_mm256_packs_epi32(__builtin_bit_cast(__m256i, integers[i]),
                                                __builtin_bit_cast(__m256i, integers[i + 1])),
                             __builtin_bit_cast(__m256i, zero_point));
  };
  return permute_words<word_after_packing>(__builtin_bit_cast(Bits, _mm256_packus_epi16(pair(0), pair(2))));
#else
  uint8_t bytes[byte_lanes];
  const Mask offset = __builtin_bit_cast(Mask, zero_point >> 16);
  TEMPER_UNROLL for (int i = 0; i < 4; ++i) {
    const Mask above = integers[i] < -offset ? -offset : integers[i];
    store_bytes(bytes + i * lanes, above > 255 - offset ? Mask{} + 255 : above + offset);
  }
  return load<Bits>(bytes);
#endif
}

// Elements of `a` and `b` in turn, from the low or the high half of each 16 bytes.
template <class Lanes, int High>
TEMPER_INLINE inline Bits unpack_lanes(Bits a, Bits b) {
  constexpr int count = byte_lanes / sizeof(Lanes{}[0]);
  constexpr int run = 16 / sizeof(Lanes{}[0]);
  return [&]<int... Lane>(std::integer_sequence<int, Lane...>) TEMPER_INLINE {
    return __builtin_bit_cast(
        Bits,
        __builtin_shufflevector(__builtin_bit_cast(Lanes, a), __builtin_bit_cast(Lanes, b),
                                (Lane / run * run + High * run / 2 + Lane % run / 2 + Lane % 2 * count)...));
  }(std::make_integer_sequence<int, count>());
}

// Word i of the four results, taken as one array, has byte i of each of the four rows.
TEMPER_INLINE inline void interleave_bytes(Bits (&rows)[4]) {
  TEMPER_UNROLL for (Bits& row : rows) row = permute_words<word_before_unpacking>(row);
  const Bits low01 = unpack_lanes<ByteLanes, 0>(rows[0], rows[1]);
  const Bits high01 = unpack_lanes<ByteLanes, 1>(rows[0], rows[1]);
  const Bits low23 = unpack_lanes<ByteLanes, 0>(rows[2], rows[3]);
  const Bits high23 = unpack_lanes<ByteLanes, 1>(rows[2], rows[3]);
  rows[0] = unpack_lanes<PairLanes, 0>(low01, low23);
  rows[1] = unpack_lanes<PairLanes, 1>(low01, low23);
  rows[2] = unpack_lanes<PairLanes, 0>(high01, high23);
  rows[3] = unpack_lanes<PairLanes, 1>(high01, high23);
}

// Lane i has byte i of each row, and then zeros. Only `count` bytes of a row are read.
template <int Rows>
TEMPER_INLINE inline Bits words_of_rows(const uint8_t* const (&rows)[4], int64_t at, int64_t count) {
#if TEMPER_AVX512
  if (count == lanes) {
    __m512i quads = _mm512_zextsi128_si512(load<__m128i>(rows[0] + at));
    TEMPER_UNROLL for (int i = 1; i < Rows; ++i) quads = _mm512_mask_broadcast_i32x4(
        quads, static_cast<__mmask16>(0xfU << 4 * i), load<__m128i>(rows[i] + at));
    const auto words =
        __builtin_bit_cast(__m512i, permute_words<word_before_unpacking>(__builtin_bit_cast(Bits, quads)));
    return __builtin_bit_cast(
        Bits, _mm512_shuffle_epi8(words, _mm512_set4_epi32(0x0f0b0703, 0x0e0a0602, 0x0d090501, 0x0c080400)));
  }
#endif
  Bits words{};
  TEMPER_UNROLL for (int i = 0; i < Rows; ++i) words |= extend_leading_bytes(rows[i] + at, count) << 8 * i;
  return words;
}

}  // namespace temper::cpu::TEMPER_ISA
