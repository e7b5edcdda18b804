// Instructions that multiply the narrow numbers in each 32-bit lane, and add the products to that lane of a
// sum.
//
// Those of an Extension are assembly, which needs no compiler flag. So they sit in the same tables as the
// microkernels of the plain instruction set, and a driver picks one only if its schedule says that the
// processor has the extension. Each has a plain form too, with which the tests run those microkernels on any
// machine.
#pragma once

#include "kernels/cpu/simd/vec.h"

// Whether a table has the microkernels of the extensions at all.
#if TEMPER_AVX512 || TEMPER_AVX2 || defined(TEMPER_TEST_MICROKERNELS)
#define TEMPER_HAS_EXTENSIONS 1
#else
#define TEMPER_HAS_EXTENSIONS 0
#endif

namespace temper::cpu::TEMPER_ISA {

// Extension::vnni. The four bytes of `a` are unsigned, and those of `b` signed. The sum wraps.
TEMPER_INLINE inline void add_byte_products(Bits& sum, Bits a, Bits b) {
  Bits held = sum;
#if TEMPER_AVX512
  asm volatile("vpdpbusd %2, %1, %0" : "+v"(held) : "v"(a), "v"(b));
#elif TEMPER_AVX2
  asm volatile("%{vex%} vpdpbusd %2, %1, %0" : "+x"(held) : "x"(a), "x"(b));
#else
  for (int shift = 0; shift < 32; shift += 8)
    held +=
        (a >> shift & 0xffU) * __builtin_bit_cast(Bits, __builtin_bit_cast(Mask, b << (24 - shift)) >> 24);
#endif
  sum = held;
}

using PairLanes = uint16_t __attribute__((vector_size(sizeof(Bits))));
using SignedPairLanes = int16_t __attribute__((vector_size(sizeof(Bits))));

// The even bytes of each lane, or the odd ones, as its two 16-bit halves.
TEMPER_INLINE inline Bits unsigned_byte_pairs(Bits bytes, int odd) {
  return bytes >> (8 * odd) & 0x00ff00ffU;
}
TEMPER_INLINE inline Bits signed_byte_pairs(Bits bytes, int odd) {
  return __builtin_bit_cast(Bits, __builtin_bit_cast(SignedPairLanes, odd != 0 ? bytes : bytes << 8) >> 8);
}

// With no extension. The two halves of each lane are signed, and each product must fit in one, as that of two
// bytes does. The sum wraps.
TEMPER_INLINE inline void add_pair_products(Bits& sum, Bits a, Bits b) {
#if TEMPER_AVX512 || TEMPER_AVX2
  Bits held = sum;
  Bits product;
  asm volatile("vpmaddwd %3, %2, %1\n\tvpaddd %1, %0, %0" : "+v"(held), "=&v"(product) : "v"(a), "v"(b));
  sum = held;
#else
  const auto products =
      __builtin_bit_cast(Bits, __builtin_bit_cast(PairLanes, a) * __builtin_bit_cast(PairLanes, b));
  sum += __builtin_bit_cast(
      Bits, (__builtin_bit_cast(Mask, products) >> 16) + (__builtin_bit_cast(Mask, products << 16) >> 16));
#endif
}

}  // namespace temper::cpu::TEMPER_ISA
