// Quantises x to 8 bits in blocks, as `reference::nbits_dense_in_bytes` defines it. A vector's worth of
// blocks is done at a time, so that their greatest elements and their sums are folded together.
#include "kernels/cpu/nbits/simd/block_sums.h"
#include "kernels/cpu/simd/quantize.h"

namespace temper::cpu::TEMPER_ISA {
namespace {

// As integers, magnitudes keep their order, and a NaN is the greatest.
TEMPER_INLINE inline Vec greater_magnitude(Vec a, Vec b) {
  const auto left = __builtin_bit_cast(Mask, a);
  const auto right = __builtin_bit_cast(Mask, b);
  return __builtin_bit_cast(Vec, left > right ? left : right);
}

// With its last two bits clear, a scale times `sum_base` is exact.
TEMPER_INLINE inline Vec scales_for(Vec greatest) {
  return from_bits(to_bits(max(splat(0x1p-126F), greatest / 127)) & ~3U);
}

// Where a block ends in half a vector, the bytes past it fall on the next block's header.
TEMPER_INLINE inline void quantize_some_blocks(const float* x, int64_t count, int64_t length, uint32_t middle,
                                               std::byte* to) {
  const int64_t stride = length + static_cast<int64_t>(sizeof(QuantizedBlock));
  Vec unfolded[lanes];
  for (int64_t block = 0; block < count; ++block) {
    Vec greatest{};
    for_vectors<2>(length, [&](int64_t at, int /*way*/, auto piece) TEMPER_INLINE {
      greatest = greater_magnitude(greatest, magnitude(piece.load(x + block * length + at)));
    });
    unfolded[block] = greatest;
  }
  for (int64_t block = count; block < lanes; ++block) unfolded[block] = Vec{};
  const Vec scales = scales_for(fold_each(unfolded, greater_magnitude));
  float inverses[lanes];
  store(inverses, 1 / scales);
  const float* const inverse = opaque(inverses);  // Broadcasts from memory leave the shuffle unit free.
  for (int64_t block = 0; block < count; ++block) {
    std::byte* const integers = to + block * stride + sizeof(QuantizedBlock);
    const Vec factor = splat(inverse[block]);
    Bits sum{};
    for_vectors<2>(length, [&](int64_t at, int /*way*/, auto piece) TEMPER_INLINE {
      const Mask rounded = nearest_integers(piece.load(x + block * length + at) * factor);
      prefetch(x, (lanes + block) * length + at);
      store_bytes(integers + at, rounded);
      sum += __builtin_bit_cast(Bits, rounded);
    });
    unfolded[block] = from_bits(sum);
  }
  const Bits sums =
      to_bits(fold_each(unfolded, [](Vec a, Vec b) { return from_bits(to_bits(a) + to_bits(b)); }));
  const Vec fields[] = {from_bits(to_bits(splat(sum_base)) - sums * middle), scales, scales * -sum_base,
                        scales * -to_floats(__builtin_bit_cast(Mask, sums))};
  const auto* const by_field = opaque(reinterpret_cast<const std::byte*>(fields));
  for (int64_t block = 0; block < count; ++block) {
    TEMPER_UNROLL for (int i = 0; i < 4; ++i)
        store(to + block * stride + 4 * i, load<uint32_t>(by_field + i * vector_bytes + 4 * block));
  }
}

}  // namespace

// The usual blocks are so short that they need loops of a known length.
void quantize_row_blocks(const BlockLayout& layout, const float* x, int64_t blocks, std::byte* to) {
  constexpr int64_t usual_length = 32;
  const int64_t length = layout.length;
  const uint32_t middle = middle_of(layout);
  for (int64_t block = 0; block < blocks; block += lanes) {
    const float* const from = x + block * length;
    std::byte* const quantized = to + block * (length + sizeof(QuantizedBlock));
    length == usual_length&& block + lanes <= blocks
        ? quantize_some_blocks(from, lanes, usual_length, middle, quantized)
        : quantize_some_blocks(from, smaller(lanes, blocks - block), length, middle, quantized);
  }
}

}  // namespace temper::cpu::TEMPER_ISA
