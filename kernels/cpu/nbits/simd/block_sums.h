// Sums of products of packed integers with rows of x in 8 bits, a block at a time.
//
// A block may be only eight instructions long, so what follows them counts. Its sum in integers begins at the
// block's `start`: the bits of `sum_base`, less the sum of x times the middle of the weights' range. It then
// ends as the bits of a float, sum_base + sum(x * (integer - middle)), and needs no conversion. One FMA
// scales that and adds `offset`, which cancels the base. A second adds it to the result with the weights'
// scale. Zero points take a third, with `total`: minus the sum of the block's dequantised x.
#pragma once

#include "kernels/cpu/nbits/simd/byte_dots.h"
#include "kernels/cpu/nbits/simd/packed_blocks.h"

namespace temper::cpu::TEMPER_ISA {

// Floats within 2^22 of it are 1 apart.
constexpr float sum_base = 0x1.8p23F;

TEMPER_INLINE inline uint32_t middle_of(const BlockLayout& layout) { return 1U << (layout.bits - 1); }

// What the zero points of a block are above the middle.
TEMPER_INLINE inline Vec centred_zero_points(const BlockLayout& layout, const std::byte* block) {
  return block_zero_points(layout, block) + (layout.origin - static_cast<float>(middle_of(layout)));
}

// Adds the products of a block's elements [at, end). `w.bytes(v, half)` gives the weights of each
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
  each([&](int r, int v) TEMPER_INLINE {
    whole[r][v] = Dot == ByteDot::centred_bytes ? to_bits(splat(sum_base)) : Bits{} + load<uint32_t>(x.at[r]);
  });
  if constexpr (Dot == ByteDot::nibbles) {
    for (int64_t at = 0; at < layout.length; at += nibble_stretch) {
      Bits halves[Rows][Vectors] = {};
      add_byte_rounds<Dot>(halves, x, at, smaller(at + nibble_stretch, layout.length), w);
      each([&](int r, int v) TEMPER_INLINE { add_lane_halves(whole[r][v], halves[r][v]); });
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
