// Looks bytes up in a table of 256. With 16 lanes the table fits in four registers.
#pragma once

#include "kernels/cpu/simd/loops.h"

namespace temper::cpu::TEMPER_ISA {

inline void look_up_bytes(const uint8_t* table, const uint8_t* x, int64_t count, uint8_t* y) {
  int64_t at = 0;
#if TEMPER_LANES == 16 && !defined(__clang__)
  // The narrowest shuffles that every AVX-512 has move pairs of bytes. Each reaches half of the table.
  using Pairs = uint16_t __attribute__((vector_size(64)));
  const Pairs quarters[]{load<Pairs>(table), load<Pairs>(table + 64), load<Pairs>(table + 128),
                         load<Pairs>(table + 192)};
  for (; at + 64 <= count; at += 64) {
    const Pairs both = load<Pairs>(x + at);
    const Pairs even = (both & 0x80) != 0 ? __builtin_shuffle(quarters[2], quarters[3], both >> 1)
                                          : __builtin_shuffle(quarters[0], quarters[1], both >> 1);
    const Pairs odd = (both & 0x8000) != 0 ? __builtin_shuffle(quarters[2], quarters[3], both >> 9)
                                           : __builtin_shuffle(quarters[0], quarters[1], both >> 9);
    store(y + at, ((even >> ((both & 1) << 3)) & 0xFF) | ((odd >> ((both >> 5) & 8)) << 8));
  }
#endif
#pragma GCC unroll 4
  for (; at < count; ++at) y[at] = table[x[at]];
}

}  // namespace temper::cpu::TEMPER_ISA
