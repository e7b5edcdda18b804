// Turns a block of lines into vectors of words. It is fast enough for weights that change in every call.
#include "kernels/cpu/nbits/simd/packed_blocks.h"
#include "kernels/cpu/simd/transpose.h"

namespace temper::cpu::TEMPER_ISA {
namespace {

// Exchanges the bits of `mask` with those that lie `distance` above them.
TEMPER_INLINE inline Bits with_bits_exchanged(Bits word, uint32_t mask, int distance) {
  const Bits difference = (word ^ word >> distance) & mask;
  return word ^ difference ^ difference << distance;
}

// Nibbles 0 to 7 come to lie in the order 0, 4, 1, 5, 2, 6, 3, 7.
TEMPER_INLINE inline Bits with_halves_interleaved(Bits word) {
  return with_bits_exchanged(with_bits_exchanged(word, 0x0000ff00U, 8), 0x00f000f0U, 4);
}

}  // namespace

void pack_block_words(const BlockLayout& layout, StoredBlock block, std::byte* words) {
  const int64_t count = layout.length * layout.bits / 32;
  const bool has_nibbles = layout.bits == 4;
  const uint32_t sign_bits = !block.is_signed ? 0 : has_nibbles ? 0x88888888U : 0x80808080U;
  for (int64_t first = 0; first < count; first += 4) {
    float transposed[4 * lanes];
    transpose_block<lanes>(static_cast<const float*>(block.data) + first, block.line_words, transposed,
                           lanes);
    TEMPER_UNROLL for (int i = 0; i < 4; ++i) {
      if (first + i == count) break;
      const Bits word = load<Bits>(transposed + i * lanes) ^ sign_bits;
      store(words + (first + i) * vector_bytes, has_nibbles ? with_halves_interleaved(word) : word);
      prefetch_for_later(address_of(static_cast<const float*>(block.ahead), (first + i) * lanes));
    }
  }
}

}  // namespace temper::cpu::TEMPER_ISA
