// The maximum of 8-bit channels, which needs no floats: a vector holds four times as many.
#include "kernels/cpu/pool/microkernels.h"
#include "kernels/cpu/simd/vec.h"

namespace temper::cpu::TEMPER_ISA {
namespace {

using ManyBytes = uint8_t __attribute__((vector_size(sizeof(Vec))));
using FewBytes = uint8_t __attribute__((vector_size(least_pooled_bytes)));

// A vector of the channels of one output pixel. Flipping the top bits orders signed bytes as
// unsigned ones.
template <class Bytes>
TEMPER_INLINE inline void max_of_window(const PoolBlock& block, const PooledBytes& bytes,
                                        const PoolWindow (&windows)[3], const uint8_t* plane, uint8_t* to) {
  const auto& [deep, down, across] = windows;
  const uint8_t flip = bytes.are_signed ? 0x80 : 0;
  Bytes most{};
  for (int64_t i = 0; i < deep.taps; ++i) {
    for (int64_t j = 0; j < down.taps; ++j) {
      const int64_t row = (deep.first + i * block.depth.dilation) * block.height.input + down.first +
                          j * block.height.dilation;
      for (int64_t k = 0; k < across.taps; ++k) {
        const int64_t pixel = row * block.width.input + across.first + k * block.width.dilation;
        const Bytes value = load<Bytes>(plane + pixel * block.channels) ^ flip;
        most = value > most ? value : most;
      }
    }
  }
  store(to, most ^ flip);
}

template <class Bytes>
void max_of_bytes(const PoolBlock block, const PooledBytes bytes) {
  constexpr int64_t width = sizeof(Bytes);
  const int64_t plane_bytes = block.depth.input * block.height.input * block.width.input * block.channels;
  uint8_t* to = bytes.y + block.first_row * block.width.output * block.channels;
  for (int64_t row = block.first_row; row < block.end_row; ++row) {
    const int64_t layer = row / block.height.output;
    const uint8_t* const plane = bytes.x + layer / block.depth.output * plane_bytes;
    PoolWindow windows[3] = {
        block.depth.windows[layer % block.depth.output], block.height.windows[row % block.height.output], {}};
    for (int64_t column = 0; column < block.width.output; ++column, to += block.channels) {
      windows[2] = block.width.windows[column];
      // The last vector overlaps the one before it.
      for (int64_t at = 0; at < block.channels; at += width) {
        const int64_t first = smaller(at, block.channels - width);
        max_of_window<Bytes>(block, bytes, windows, plane + first, to + first);
      }
    }
  }
}

}  // namespace

void pool_bytes(const PoolBlock& block, const PooledBytes& bytes) {
  block.channels >= 4 * lanes ? max_of_bytes<ManyBytes>(block, bytes) : max_of_bytes<FewBytes>(block, bytes);
}

}  // namespace temper::cpu::TEMPER_ISA
