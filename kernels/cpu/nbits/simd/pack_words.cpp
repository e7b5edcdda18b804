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

void pack_block_words(const BlockLayout& layout, const StoredBlocks& stored, std::byte* packed) {
  const int64_t words = layout.length * layout.bits / 32;
  const int64_t header_bytes = layout.words_at;
  const int64_t line_words = stored.line_words;
  const bool has_nibbles = layout.bits == 4;
  const uint32_t sign_bits = !stored.is_signed ? 0 : has_nibbles ? 0x88888888U : 0x80808080U;
  const auto* from = static_cast<const float*>(stored.data);
  uintptr_t ahead = address_of(static_cast<const float*>(stored.ahead), 0);
  for (int64_t left = stored.count; left > 0; --left, from += words) {
    packed += header_bytes;
    for (int64_t first = 0; first < words; first += 4) {
      float transposed[4 * lanes];
      transpose_block<lanes>(opaque(from + first), line_words, transposed, lanes);
      TEMPER_UNROLL for (int i = 0; i < 4; ++i) {
        if (first + i == words) break;
        const Bits word = load<Bits>(transposed + i * lanes) ^ sign_bits;
        store(packed, has_nibbles ? with_halves_interleaved(word) : word);
        prefetch_for_later(ahead);
        packed += vector_bytes;
        ahead += vector_bytes;
      }
    }
  }
}

}  // namespace temper::cpu::TEMPER_ISA
