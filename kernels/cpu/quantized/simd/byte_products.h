// The two ways to add the four terms of a word of weights to a sum. Each takes a word in `parts`, and x in
// elements of that many bytes, so that a part of either is 32 bits.
#pragma once

#include "kernels/cpu/quantized/simd/byte_vectors.h"

// They would suit AVX-512 without VNNI too, but are chosen untuned, and have not run there.
#if TEMPER_AVX2 || defined(TEMPER_TEST_MICROKERNELS)
#define TEMPER_HAS_SMALL_WEIGHT_TILES 1
#else
#define TEMPER_HAS_SMALL_WEIGHT_TILES 0
#endif

namespace temper::cpu::TEMPER_ISA {

// `order` is like those of term_orders.
TEMPER_INLINE inline Bits with_terms_ordered(Bits words, uint32_t order) {
  if (order == terms_in_order) return words;
  Bits ordered{};
  TEMPER_UNROLL for (int shift = 0; shift < 32; shift += 8) {
    const uint32_t term = order >> shift & 0xffU;
    if (term < terms_in_word) ordered |= (words >> 8 * term & 0xffU) << shift;
  }
  return ordered;
}

struct VnniProduct {
  static constexpr int parts = 1;
  static constexpr int spare_registers = 1;
  static constexpr int most_vectors = max_panel_vectors;

  TEMPER_INLINE static Bits in_panel_order(Bits words) { return words; }
  TEMPER_INLINE static Bits x_part(Bits words, int /*part*/) { return words; }
  TEMPER_INLINE static Bits w_part(Bits words, int /*part*/) { return words; }
  TEMPER_INLINE static void add(Bits& sum, Bits x, Bits w) { add_byte_products(sum, x, w); }
};

// Pairs of 16-bit integers. x86 has an instruction for pairs of bytes too, but that one saturates.
struct PairProduct {
  static constexpr int parts = 2;
  static constexpr int spare_registers = 2;
  static constexpr int most_vectors = max_panel_vectors;

  // The first two terms go to the even bytes, from where shifts can widen them.
  TEMPER_INLINE static Bits in_panel_order(Bits words) {
    return (words & 0xff0000ffU) | (words >> 8 & 0xff00U) | (words << 8 & 0xff0000U);
  }

  // Of words in the panels' order.
  TEMPER_INLINE static Bits x_part(Bits words, int part) { return unsigned_byte_pairs(words, part); }
  TEMPER_INLINE static Bits w_part(Bits words, int part) { return signed_byte_pairs(words, part); }
  TEMPER_INLINE static void add(Bits& sum, Bits x, Bits w) { add_pair_products(sum, x, w); }
};

}  // namespace temper::cpu::TEMPER_ISA
