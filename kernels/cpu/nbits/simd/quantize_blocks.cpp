// Quantises x to 8 bits in blocks, as `reference::nbits_dense_in_bytes` defines it. A vector's worth of
// blocks is done at a time, so that their greatest elements and their sums are folded together.
#include "kernels/cpu/nbits/simd/block_sums.h"
#include "kernels/cpu/simd/quantize.h"
#include "kernels/cpu/simd/transpose.h"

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
  for (int64_t block = 0; block < lanes; ++block) {
    Vec greatest{};
    for_vectors<2>(block < count ? length : 0, [&](int64_t at, int /*way*/, auto piece) TEMPER_INLINE {
      greatest = greater_magnitude(greatest, magnitude(piece.load(x + block * length + at)));
    });
    unfolded[block] = greatest;
  }
  const Vec scales = scales_for(fold_each(unfolded, greater_magnitude));
  float inverses[lanes];
  store(inverses, 1 / scales);
  for (int64_t block = 0; block < count; ++block) {
    std::byte* const integers = to + block * stride + sizeof(QuantizedBlock);
    const float inverse = inverses[block];
    Bits sum{};
    for_vectors<2>(length, [&](int64_t at, int /*way*/, auto piece) TEMPER_INLINE {
      const Mask rounded = nearest_integers(piece.load(x + block * length + at) * inverse);
      store_bytes(integers + at, rounded);
      sum += __builtin_bit_cast(Bits, rounded);
    });
    unfolded[block] = from_bits(sum);
  }
  const Bits sums =
      to_bits(fold_each(unfolded, [](Vec a, Vec b) { return from_bits(to_bits(a) + to_bits(b)); }));
  const Vec fields[] = {from_bits(to_bits(splat(sum_base)) - sums * middle), scales, scales * -sum_base,
                        scales * -to_floats(__builtin_bit_cast(Mask, sums))};
  float by_field[4 * lanes];
  float headers[4 * lanes];
  TEMPER_UNROLL for (int i = 0; i < 4; ++i) store(by_field + i * lanes, fields[i]);
  TEMPER_UNROLL for (int block = 0; block < lanes; block += 4)
      transpose_block<4>(by_field + block, lanes, headers + 4 * block, 4);
  for (int64_t block = 0; block < count; ++block) store(to + block * stride, load<Quad>(headers + 4 * block));
}

}  // namespace

void quantize_row_blocks(const BlockLayout& layout, const float* x, int64_t blocks, std::byte* to) {
  const int64_t length = layout.length;
  for (int64_t block = 0; block < blocks; block += lanes) {
    quantize_some_blocks(x + block * length, smaller(lanes, blocks - block), length, middle_of(layout),
                         to + block * (length + sizeof(QuantizedBlock)));
  }
}

}  // namespace temper::cpu::TEMPER_ISA
