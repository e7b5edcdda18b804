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

}  // namespace temper::cpu::TEMPER_ISA
