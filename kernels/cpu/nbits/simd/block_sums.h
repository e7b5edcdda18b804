// Sums of products of packed integers with rows of x in 8 bits, a block at a time.
//
// A block may be only eight instructions long, so what follows them counts. Its sum in integers begins at the
// block's `start`: the bits of `sum_base`, less the sum of x times the middle of the weights' range. It then
// ends as the bits of a float, sum_base + sum(x * (integer - middle)), and needs no conversion. One FMA
// scales that and adds `offset`, which cancels the base. A second adds it to the result with the weights'
// scale. Zero points take a third, with `total`: minus the sum of the block's dequantised x.
#pragma once

#include "kernels/cpu/nbits/simd/packed_blocks.h"
#include "kernels/cpu/simd/dot_products.h"

namespace temper::cpu::TEMPER_ISA {

// Floats within 2^22 of it are 1 apart.
constexpr float sum_base = 0x1.8p23F;

TEMPER_INLINE inline uint32_t middle_of(const BlockLayout& layout) { return 1U << (layout.bits - 1); }

// What the zero points of a block are above the middle.
TEMPER_INLINE inline Vec centred_zero_points(const BlockLayout& layout, const std::byte* block) {
  return block_zero_points(layout, block) + (layout.origin - static_cast<float>(middle_of(layout)));
}

// How four unsigned bytes of weights in each lane are multiplied by four signed ones of x.
enum class ByteDot : uint8_t {
  vnni,
  nibbles,  // The weights are below 16, so the products of `nibble_stretch` elements fit in 16 bits.
  bytes,    // Each is widened to 16 bits.
};

constexpr int64_t nibble_stretch = 32;

using HalfLanes = int16_t __attribute__((vector_size(vector_bytes)));

TEMPER_INLINE inline HalfLanes as_half_lanes(Bits bits) { return __builtin_bit_cast(HalfLanes, bits); }

// The low or the high byte of each half of a lane.
template <bool High>
TEMPER_INLINE inline HalfLanes unsigned_bytes(Bits bytes) {
  return as_half_lanes((High ? bytes >> 8 : bytes) & 0x00ff00ffU);
}

template <bool High>
TEMPER_INLINE inline HalfLanes signed_bytes(Bits bytes) {
  return as_half_lanes(High ? bytes : bytes << 8) >> 8;
}

// sum_half_products: the two products of each lane's halves, added.
// sum_nibble_products: in each half, the two products of its bytes, added.
#if TEMPER_AVX512

TEMPER_INLINE inline Bits sum_half_products(HalfLanes a, HalfLanes b) {
  return __builtin_bit_cast(
      Bits, _mm512_madd_epi16(__builtin_bit_cast(__m512i, a), __builtin_bit_cast(__m512i, b)));
}
TEMPER_INLINE inline HalfLanes sum_nibble_products(Bits w, Bits x) {
  return __builtin_bit_cast(
      HalfLanes, _mm512_maddubs_epi16(__builtin_bit_cast(__m512i, w), __builtin_bit_cast(__m512i, x)));
}

#elif TEMPER_AVX2

TEMPER_INLINE inline Bits sum_half_products(HalfLanes a, HalfLanes b) {
  return __builtin_bit_cast(
      Bits, _mm256_madd_epi16(__builtin_bit_cast(__m256i, a), __builtin_bit_cast(__m256i, b)));
}
TEMPER_INLINE inline HalfLanes sum_nibble_products(Bits w, Bits x) {
  return __builtin_bit_cast(
      HalfLanes, _mm256_maddubs_epi16(__builtin_bit_cast(__m256i, w), __builtin_bit_cast(__m256i, x)));
}

#else

// Here each product fits in 16 bits.
TEMPER_INLINE inline Bits sum_half_products(HalfLanes a, HalfLanes b) {
  const auto products = __builtin_bit_cast(Bits, a * b);
  return __builtin_bit_cast(
      Bits, (__builtin_bit_cast(Mask, products) >> 16) + (__builtin_bit_cast(Mask, products << 16) >> 16));
}
TEMPER_INLINE inline HalfLanes sum_nibble_products(Bits w, Bits x) {
  return unsigned_bytes<false>(w) * signed_bytes<false>(x) + unsigned_bytes<true>(w) * signed_bytes<true>(x);
}

#endif

template <ByteDot Dot>
TEMPER_INLINE inline void add_byte_dot(Bits& sum, Bits w, Bits x) {
  if constexpr (Dot == ByteDot::vnni) {
    add_byte_products(sum, w, x);
  } else {
    Bits held = Dot == ByteDot::nibbles
                    ? __builtin_bit_cast(Bits, as_half_lanes(sum) + sum_nibble_products(w, x))
                    : sum + sum_half_products(unsigned_bytes<false>(w), signed_bytes<false>(x)) +
                          sum_half_products(unsigned_bytes<true>(w), signed_bytes<true>(x));
#if TEMPER_AVX512 || TEMPER_AVX2
    asm volatile("" : "+v"(held));  // Or g++ does all the multiplications first, and spills them.
#endif
    sum = held;
  }
}

// Adds the products of `count` elements, and moves on past them. `w.bytes(v, half)` gives the weights of each
// half of a round.
template <ByteDot Dot, int Rows, int Vectors, class Weights>
TEMPER_INLINE inline void add_byte_rounds(Bits (&sums)[Rows][Vectors], const Cursors<Rows>& x, int64_t at,
                                          int64_t end, Weights& w) {
  do {
    TEMPER_UNROLL for (int half = 0; half < 2; ++half) {
      Bits weights[Vectors];
      TEMPER_UNROLL for (int v = 0; v < Vectors; ++v) weights[v] = w.bytes(v, half);
      TEMPER_UNROLL for (int r = 0; r < Rows; ++r) {
        const Bits four = Bits{} + load<uint32_t>(x.at[r] + at + sizeof(QuantizedBlock) + half * 4);
        TEMPER_UNROLL for (int v = 0; v < Vectors; ++v) add_byte_dot<Dot>(sums[r][v], weights[v], four);
      }
    }
    w.end_round();
    at = opaque(at + block_round);
  } while (at < end);
}

// Calls body(row, vector) for each sum of a tile.
template <int Rows, int Vectors, class Body>
TEMPER_INLINE inline void for_each_block_sum(const Body& body) {
  TEMPER_UNROLL for (int r = 0; r < Rows; ++r) { TEMPER_UNROLL for (int v = 0; v < Vectors; ++v) body(r, v); }
}

// Adds one block's products to `sums`, and moves on to the next block.
template <ByteDot Dot, int Rows, int Vectors, class Weights>
TEMPER_INLINE inline void add_quantized_block(const BlockLayout& layout, Vec (&sums)[Rows][Vectors],
                                              Cursors<Rows>& x, Weights& w) {
  const auto each = [](const auto& body) TEMPER_INLINE { for_each_block_sum<Rows, Vectors>(body); };
  const auto field = [&](int r, size_t offset) TEMPER_INLINE { return splat(load<float>(x.at[r] + offset)); };
  w.start_block();
  Bits whole[Rows][Vectors];
  each([&](int r, int v) TEMPER_INLINE { whole[r][v] = Bits{} + load<uint32_t>(x.at[r]); });
  if constexpr (Dot == ByteDot::nibbles) {
    for (int64_t at = 0; at < layout.length; at += nibble_stretch) {
      Bits halves[Rows][Vectors] = {};
      add_byte_rounds<Dot>(halves, x, at, smaller(at + nibble_stretch, layout.length), w);
      each([&](int r, int v) TEMPER_INLINE {
        whole[r][v] += sum_half_products(as_half_lanes(halves[r][v]), HalfLanes{} + 1);
      });
    }
  } else {
    add_byte_rounds<Dot>(whole, x, 0, layout.length, w);
  }

  const auto add_scaled = [&](const auto& corrected) TEMPER_INLINE {
    Vec scales[Vectors];
    TEMPER_UNROLL for (int v = 0; v < Vectors; ++v) scales[v] = w.scales(v);
    each([&](int r, int v) TEMPER_INLINE {
      const Vec based = from_bits(whole[r][v]);
      const Vec scale = field(r, offsetof(QuantizedBlock, scale));
      const Vec sum = has_fma ? fma(based, scale, field(r, offsetof(QuantizedBlock, offset)))
                              : (based - sum_base) * scale;
      sums[r][v] = fma(corrected(sum, r, v), scales[v], sums[r][v]);
    });
  };
  if (layout.has_zero_points) {
    Vec zero_points[Vectors];
    TEMPER_UNROLL for (int v = 0; v < Vectors; ++v) zero_points[v] = w.zero_points(v);
    add_scaled([&](Vec sum, int r, int v) TEMPER_INLINE {
      return fma(zero_points[v], field(r, offsetof(QuantizedBlock, total)), sum);
    });
  } else {
    add_scaled([](Vec sum, int /*r*/, int /*v*/) TEMPER_INLINE { return sum; });
  }
  x.advance(layout.length + static_cast<int64_t>(sizeof(QuantizedBlock)));
}

}  // namespace temper::cpu::TEMPER_ISA
