// Extension::bf16: each lane of `a` and of `b` holds two bf16s, and both products are added to an f32 sum.
// Why it is assembly, and has a plain form too, is in dot_products.h.
//
// As Intel defines vdpbf16ps, it is two fused multiply-adds, of which the upper pair's comes first. A
// subnormal input or result counts as 0.
#pragma once

#include "kernels/cpu/simd/narrow_types.h"

// Whether a table has the microkernels of this extension at all.
#if TEMPER_AVX512 || defined(TEMPER_TEST_MICROKERNELS)
#define TEMPER_HAS_BF16 1
#else
#define TEMPER_HAS_BF16 0
#endif

namespace temper::cpu::TEMPER_ISA {

// Zen 5 needs 12 sums in flight, which two vectors of this many rows are. More would only be more to compile.
constexpr int max_bf16_rows = 6;

struct Bf16Products {
  TEMPER_INLINE static void add(Vec& sum, Vec a, Vec b) {
    Vec held = sum;
#if TEMPER_AVX512
    asm volatile("vdpbf16ps %2, %1, %0" : "+v"(held) : "v"(a), "v"(b));
#else
    const auto upper = [](Bits pair) { return flushed(from_bits(pair & 0xffff0000U)); };
    held = flushed(fma(upper(to_bits(a)), upper(to_bits(b)), flushed(held)));
    held = flushed(fma(upper(to_bits(a) << 16), upper(to_bits(b) << 16), held));
#endif
    sum = held;
  }

  // To the nearest even, and again with a subnormal for 0.
  TEMPER_INLINE static void store_rounded(void* to, Vec sum) {
#if TEMPER_AVX512
    Shorts rounded;
    asm("vcvtneps2bf16 %1, %0" : "=v"(rounded) : "v"(sum));
    store(to, rounded);
#else
    store_narrowed(static_cast<Brain*>(to), flushed(sum));
#endif
  }

 private:
  TEMPER_INLINE static Vec flushed(Vec x) { return magnitude(x) < 0x1p-126F ? with_sign_of(Vec{}, x) : x; }
};

}  // namespace temper::cpu::TEMPER_ISA
