// The vector type that all microkernels are written in: GCC's vector extensions, TEMPER_LANES floats wide.
//
// The few operations that the extensions can't express, or compile badly, are intrinsics here and nowhere
// else. Each has a plain form too, so the same microkernels build for any processor and at any width; the
// tests use that to run the 16-lane code on machines without AVX-512.
#pragma once

#include <cstdint>
#include <utility>

#define TEMPER_AVX512 (TEMPER_LANES == 16 && __AVX512F__)
#define TEMPER_AVX2 (TEMPER_LANES == 8 && __AVX2__)

#if TEMPER_AVX512 || TEMPER_AVX2
#include <immintrin.h>
#endif

// Arrays of vectors stay in registers only if every loop over them is unrolled and every helper inlined.
// In microkernels that are only for tests, that would just multiply the time to compile.
#if defined(__SANITIZE_ADDRESS__) || defined(TEMPER_TEST_MICROKERNELS)
#define TEMPER_UNROLL
#define TEMPER_INLINE
#else
#define TEMPER_UNROLL _Pragma("GCC unroll 16")
#define TEMPER_INLINE __attribute__((always_inline))
#endif

namespace temper::cpu::TEMPER_ISA {

constexpr int64_t lanes = TEMPER_LANES;
constexpr int registers = TEMPER_REGISTERS;

constexpr int64_t line_floats = 16;
constexpr float infinity = __builtin_inff();

using Vec = float __attribute__((vector_size(lanes * sizeof(float))));
using Mask = int32_t __attribute__((vector_size(lanes * sizeof(float))));
using Bits = uint32_t __attribute__((vector_size(lanes * sizeof(float))));
using Quad = float __attribute__((vector_size(4 * sizeof(float))));

// Doubles, for sums too long to keep in floats. Wider than a register, so never passed by value.
using WideVec = double __attribute__((vector_size(lanes * sizeof(double))));

TEMPER_INLINE inline int64_t smaller(int64_t a, int64_t b) { return a < b ? a : b; }

// Subtracting zero changes no value, not even -0, and compiles to a broadcast.
TEMPER_INLINE inline Vec splat(float value) { return value - Vec{}; }

TEMPER_INLINE inline Mask lane_numbers() {
  Mask numbers{};
  TEMPER_UNROLL for (int lane = 0; lane < lanes; ++lane) numbers[lane] = lane;
  return numbers;
}

template <class Vector = Vec>
TEMPER_INLINE inline Vector load(const void* from) {
  Vector value;
  __builtin_memcpy(&value, from, sizeof value);
  return value;
}

template <class Vector>
TEMPER_INLINE inline void store(void* to, Vector value) {
  __builtin_memcpy(to, &value, sizeof value);
}

#if TEMPER_AVX512

constexpr bool has_fma = true;

inline __mmask16 first_lanes(int64_t count) { return static_cast<__mmask16>((1U << count) - 1); }
inline Vec load_first(const float* from, int64_t count) {
  return _mm512_maskz_loadu_ps(first_lanes(count), from);
}
inline void store_first(float* to, int64_t count, Vec value) {
  _mm512_mask_storeu_ps(to, first_lanes(count), value);
}
inline void store_past_cache(float* aligned, Vec value) { _mm512_stream_ps(aligned, value); }
inline void finish_stores_past_cache() { _mm_sfence(); }
inline Vec fma(Vec a, Vec b, Vec c) { return _mm512_fmadd_ps(a, b, c); }
inline Vec max(Vec a, Vec b) { return _mm512_maskz_max_ps(first_lanes(lanes), a, b); }
inline Vec min(Vec a, Vec b) { return _mm512_maskz_min_ps(first_lanes(lanes), a, b); }

#elif TEMPER_AVX2

constexpr bool has_fma = true;

inline __m256i first_lanes(int64_t count) {
  return __builtin_bit_cast(__m256i, lane_numbers() < static_cast<int32_t>(count));
}
inline Vec load_first(const float* from, int64_t count) {
  return _mm256_maskload_ps(from, first_lanes(count));
}
inline void store_first(float* to, int64_t count, Vec value) {
  _mm256_maskstore_ps(to, first_lanes(count), value);
}
inline void store_past_cache(float* aligned, Vec value) { _mm256_stream_ps(aligned, value); }
inline void finish_stores_past_cache() { _mm_sfence(); }
inline Vec fma(Vec a, Vec b, Vec c) { return _mm256_fmadd_ps(a, b, c); }
inline Vec max(Vec a, Vec b) { return _mm256_max_ps(a, b); }
inline Vec min(Vec a, Vec b) { return _mm256_min_ps(a, b); }

#else

constexpr bool has_fma = false;  // So `fma` may round twice.

// Touches only the first `count` floats, from 0 to all the lanes. The other lanes load as zero.
inline Vec load_first(const float* from, int64_t count) {
  Vec value{};
  for (int64_t lane = 0; lane < count; ++lane) value[lane] = from[lane];
  return value;
}
inline void store_first(float* to, int64_t count, Vec value) {
  for (int64_t lane = 0; lane < count; ++lane) to[lane] = value[lane];
}
// Faults, as the real instruction does, unless the address is a multiple of the vector's size.
inline void store_past_cache(float* aligned, Vec value) {
  if (reinterpret_cast<uintptr_t>(aligned) % sizeof value != 0) __builtin_trap();
  store(aligned, value);
}
inline void finish_stores_past_cache() {}
inline Vec fma(Vec a, Vec b, Vec c) { return a * b + c; }
// As on x86, these give `b` if either is NaN.
inline Vec max(Vec a, Vec b) { return a > b ? a : b; }
inline Vec min(Vec a, Vec b) { return a < b ? a : b; }

#endif

// sum += a * b, with the sum kept in its register. Left to choose among the three forms of the instruction,
// g++ shuffles the sums of an unrolled loop from register to register. Being volatile keeps prefetches spread
// among them.
TEMPER_INLINE inline void add_product(Vec& sum, Vec a, Vec b) {
#if TEMPER_AVX512 || TEMPER_AVX2
  Vec held = sum;
  asm volatile("vfmadd231ps %2, %1, %0" : "+v"(held) : "v"(a), "v"(b));
  sum = held;
#else
  sum = fma(a, b, sum);
#endif
}

// The greater or the lesser, or a NaN if either is one.
template <bool Greater>
TEMPER_INLINE inline Vec extreme_or_nan(Vec so_far, Vec next) {
#if TEMPER_AVX512
  const __mmask16 numbers = _mm512_cmp_ps_mask(next, next, _CMP_ORD_Q);
  return Greater ? _mm512_mask_max_ps(next, numbers, next, so_far)
                 : _mm512_mask_min_ps(next, numbers, next, so_far);
#else
  const Mask extreme = __builtin_bit_cast(Mask, Greater ? max(next, so_far) : min(next, so_far));
  return __builtin_bit_cast(Vec, extreme | (next != next));  // NOLINT(misc-redundant-expression)
#endif
}

// About 1 / sqrt(x), to 11 bits or more, for a normal x.
TEMPER_INLINE inline Vec rough_inverse_root(Vec x) {
#if TEMPER_AVX512
  return _mm512_maskz_rsqrt14_ps(first_lanes(lanes), x);
#elif TEMPER_AVX2
  return _mm256_rsqrt_ps(x);
#else
  for (int lane = 0; lane < lanes; ++lane) x[lane] = 1 / __builtin_sqrtf(x[lane]);
  return x;
#endif
}

// False if any lane is a NaN.
TEMPER_INLINE inline bool all_below(Vec x, float bound) {
#if TEMPER_AVX512
  return _mm512_cmp_ps_mask(x, splat(bound), _CMP_NLT_UQ) == 0;
#elif TEMPER_AVX2
  return _mm256_movemask_ps(_mm256_cmp_ps(x, splat(bound), _CMP_NLT_UQ)) == 0;
#else
  bool all = true;
  for (int lane = 0; lane < lanes; ++lane) all = all && x[lane] < bound;
  return all;
#endif
}

// Lane i of the result is lane Source(i) of `low` followed by `high`.
template <auto Source>
TEMPER_INLINE inline Vec shuffle(Vec low, Vec high) {
  return [&]<int... Lane>(std::integer_sequence<int, Lane...>) TEMPER_INLINE {
    return __builtin_shufflevector(low, high, Source(Lane)...);
  }(std::make_integer_sequence<int, lanes>());
}

// A quad from each of several rows. Inserting from memory leaves the shuffle unit free.
TEMPER_INLINE inline Vec load_quads(const float* from, int64_t stride) {
#if TEMPER_AVX512
  Vec value = _mm512_maskz_broadcast_f32x4(first_lanes(lanes), load<Quad>(from));
  value = _mm512_maskz_insertf32x4(first_lanes(lanes), value, load<Quad>(from + stride), 1);
  value = _mm512_maskz_insertf32x4(first_lanes(lanes), value, load<Quad>(from + 2 * stride), 2);
  return _mm512_maskz_insertf32x4(first_lanes(lanes), value, load<Quad>(from + 3 * stride), 3);
#elif TEMPER_AVX2
  return _mm256_loadu2_m128(from + stride, from);
#else
  Vec value;
  for (int lane = 0; lane < lanes; ++lane) value[lane] = from[lane / 4 * stride + lane % 4];
  return value;
#endif
}

// Combines all the lanes, by halves.
template <class Combine>
TEMPER_INLINE inline float fold_lanes(Vec value, const Combine& combine) {
#if TEMPER_LANES == 16
  const auto half = combine(__builtin_shufflevector(value, value, 0, 1, 2, 3, 4, 5, 6, 7),
                            __builtin_shufflevector(value, value, 8, 9, 10, 11, 12, 13, 14, 15));
#else
  const Vec half = value;
#endif
#if TEMPER_LANES >= 8
  Quad quad = combine(__builtin_shufflevector(half, half, 0, 1, 2, 3),
                      __builtin_shufflevector(half, half, 4, 5, 6, 7));
#else
  Quad quad = half;
#endif
  quad = combine(quad, __builtin_shufflevector(quad, quad, 2, 3, 2, 3));
  return combine(quad, __builtin_shufflevector(quad, quad, 1, 1, 3, 3))[0];
}

TEMPER_INLINE inline float sum_lanes(Vec value) {
  return fold_lanes(value, [](auto a, auto b) { return a + b; });
}

TEMPER_INLINE inline float max_lanes(Vec value) {
  return fold_lanes(value, [](auto a, auto b) { return a > b ? a : b; });
}

template <int Odd>
constexpr int within_quad(int lane) {
  return lane / 4 * 4 + lane % 2 * 2 + Odd + lane % 4 / 2 * static_cast<int>(lanes);
}

template <int Odd>
constexpr int among_quads(int lane) {
  return (lane / 4 * 2 + Odd) * 4 + lane % 4;
}

// Lane i of the result combines all the lanes of values[i], for under half the work of folding them one by
// one.
// Only the first `Used` values are read.
template <int Used = lanes, int Count = lanes, class Combine>
TEMPER_INLINE inline Vec fold_each(const Vec* values, const Combine& combine) {
  if constexpr (Count == 1) {
    return *values;
  } else {
    const Vec low = fold_each<Used, Count / 2>(values, combine);
    Vec high = low;
    if constexpr (Used > Count / 2)
      high = fold_each<Used - Count / 2, Count / 2>(values + Count / 2, combine);
    if constexpr (Count <= 4)
      return combine(shuffle<within_quad<0>>(low, high), shuffle<within_quad<1>>(low, high));
    return combine(shuffle<among_quads<0>>(low, high), shuffle<among_quads<1>>(low, high));
  }
}

// Lanes 0, 2, 4, ... of `low` and then of `high`, in an order that `in_order` puts right. With 8 lanes that
// second step is the slow one, and can wait until several such vectors have been combined.
TEMPER_INLINE inline Vec even_lanes(Vec low, Vec high) {
#if TEMPER_LANES == 16
  return __builtin_shufflevector(low, high, 0, 2, 4, 6, 8, 10, 12, 14, 16, 18, 20, 22, 24, 26, 28, 30);
#elif TEMPER_LANES == 8
  return __builtin_shufflevector(low, high, 0, 2, 8, 10, 4, 6, 12, 14);
#else
  return __builtin_shufflevector(low, high, 0, 2, 4, 6);
#endif
}

TEMPER_INLINE inline Vec in_order(Vec evens) {
#if TEMPER_LANES == 8
  return __builtin_shufflevector(evens, evens, 0, 1, 4, 5, 2, 3, 6, 7);
#else
  return evens;
#endif
}

// Hides where an address came from. What lies near it is then reached by constant offsets, where g++ would
// keep a register, and an addition in every round, for each.
template <class Address>
TEMPER_INLINE inline Address opaque(Address address) {
  asm("" : "+r"(address));
  return address;
}

// An address to prefetch is a number, since it may lie past the end of the array.
template <class Element>
TEMPER_INLINE inline uintptr_t address_of(const Element* from, int64_t ahead) {
  return reinterpret_cast<uintptr_t>(from) + ahead * sizeof(Element);
}

TEMPER_INLINE inline void prefetch(uintptr_t address) {
  __builtin_prefetch(reinterpret_cast<const void*>(address));  // NOLINT(performance-no-int-to-ptr)
}

template <class Element>
TEMPER_INLINE inline void prefetch(const Element* from, int64_t ahead) {
  prefetch(address_of(from, ahead));
}

// Into L2.
TEMPER_INLINE inline void prefetch_for_later(uintptr_t address) {
  __builtin_prefetch(reinterpret_cast<const void*>(address), 0, 2);  // NOLINT(performance-no-int-to-ptr)
}

// The lines that so many vectors of floats would fill.
template <int Vectors, class Element>
TEMPER_INLINE inline void prefetch_vectors(const Element* from, int64_t ahead) {
  const uintptr_t first = opaque(address_of(from, ahead));
  TEMPER_UNROLL for (int64_t at = 0; at < Vectors * lanes; at += line_floats)
      prefetch(first + at * sizeof(float));
}

}  // namespace temper::cpu::TEMPER_ISA
