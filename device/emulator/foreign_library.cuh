// The commoner built-ins of CUDA and HIP, for a user's kernel. It comes after foreign_threads.cuh. Threads
// take turns only where they wait, so an atomic operation is an ordinary one.
// NOLINTBEGIN(bugprone-reserved-identifier,bugprone-macro-parentheses,readability-identifier-naming)
#include <float.h>
#include <limits.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#define __global__
#define __device__
#define __host__
#define __constant__
#define __grid_constant__
#define __shared__ thread_local  // That is static, but may also follow the word.
#define __forceinline__ inline
#define __noinline__
#define __launch_bounds__(...)
#define __align__(bytes) __attribute__((aligned(bytes)))

#define TEMPER_VECTORS(name, T)                                                      \
  struct alignas(2 * sizeof(T)) name##2 { T x, y; };                                 \
  struct alignas(4 * sizeof(T) < 16 ? 4 * sizeof(T) : 16) name##4 { T x, y, z, w; }; \
  inline name##2 make_##name##2(T x, T y) { return {x, y}; }                         \
  inline name##3 make_##name##3(T x, T y, T z) { return {x, y, z}; }                 \
  inline name##4 make_##name##4(T x, T y, T z, T w) { return {x, y, z, w}; }
#define TEMPER_ALL_VECTORS(name, T) \
  struct name##3 { T x, y, z; };    \
  TEMPER_VECTORS(name, T)
TEMPER_ALL_VECTORS(char, signed char)
TEMPER_ALL_VECTORS(uchar, unsigned char)
TEMPER_ALL_VECTORS(short, short)
TEMPER_ALL_VECTORS(ushort, unsigned short)
TEMPER_ALL_VECTORS(int, int)
TEMPER_VECTORS(uint, unsigned)
TEMPER_ALL_VECTORS(float, float)
TEMPER_ALL_VECTORS(double, double)

#ifdef __FLT16_MAX__
using __half = _Float16;
using half = _Float16;
inline float __half2float(half x) { return x; }
inline half __float2half(float x) { return static_cast<half>(x); }
#endif

inline void __syncthreads() { temper::barrier(false); }
inline int __syncthreads_count(int holds) { return temper::barrier(holds != 0); }
inline int __syncthreads_or(int holds) { return temper::barrier(holds != 0) != 0; }
inline int __syncthreads_and(int holds) { return temper::barrier(holds == 0) == 0; }
inline void __threadfence() {}
inline void __threadfence_block() {}

inline void __syncwarp(uint64_t mask = ~uint64_t{0}) { temper::exchange(mask, 0, 0); }
inline uint64_t __ballot_sync(uint64_t mask, int holds) {
  return temper::exchange(mask, holds != 0, 0).ballot;
}
inline int __any_sync(uint64_t mask, int holds) { return __ballot_sync(mask, holds) != 0; }
inline int __all_sync(uint64_t mask, int holds) { return __ballot_sync(mask, holds == 0) == 0; }
inline uint64_t __ballot(int holds) { return __ballot_sync(~uint64_t{0}, holds); }
inline int __any(int holds) { return __any_sync(~uint64_t{0}, holds); }
inline int __all(int holds) { return __all_sync(~uint64_t{0}, holds); }

#define TEMPER_SHUFFLE(name, place)                                     \
  template <class T>                                                    \
  T name##_sync(uint64_t mask, T value, int by, int width = warpSize) { \
    [[maybe_unused]] const int own = temper::lane() % width;            \
    return temper::shuffle(mask, value, place, width);                  \
  }                                                                     \
  template <class T>                                                    \
  T name(T value, int by, int width = warpSize) {                       \
    return name##_sync(~uint64_t{0}, value, by, width);                 \
  }
TEMPER_SHUFFLE(__shfl, by&(width - 1))
TEMPER_SHUFFLE(__shfl_up, own - by)
TEMPER_SHUFFLE(__shfl_down, own + by)
TEMPER_SHUFFLE(__shfl_xor, own ^ by)

template <class T, class U>
auto min(T x, U y) -> decltype(x + y) {
  return y < x || x != x ? y : x;  // NOLINT(misc-redundant-expression): it is true for NaN.
}  // NOLINT(misc-redundant-expression)
template <class T, class U>
auto max(T x, U y) -> decltype(x + y) {
  return y > x || x != x ? y : x;  // NOLINT(misc-redundant-expression): it is true for NaN.
}  // NOLINT(misc-redundant-expression)

#define TEMPER_ATOMIC(name, result)    \
  template <class T, class U>          \
  T name(T* address, U given) {        \
    const T old = *address;            \
    const T x = static_cast<T>(given); \
    *address = result;                 \
    return old;                        \
  }
TEMPER_ATOMIC(atomicAdd, old + x)
TEMPER_ATOMIC(atomicSub, old - x)
TEMPER_ATOMIC(atomicExch, x)
TEMPER_ATOMIC(atomicMin, min(old, x))
TEMPER_ATOMIC(atomicMax, max(old, x))
TEMPER_ATOMIC(atomicAnd, old& x)
TEMPER_ATOMIC(atomicOr, old | x)
TEMPER_ATOMIC(atomicXor, old ^ x)
TEMPER_ATOMIC(atomicInc, old >= x ? 0 : old + 1)

template <class T, class U, class V>
T atomicCAS(T* address, U expected, V given) {
  return atomicExch(address, *address == static_cast<T>(expected) ? static_cast<T>(given) : *address);
}

template <class T>
T __ldg(const T* address) {
  return *address;
}

inline int __popc(unsigned x) { return __builtin_popcount(x); }
inline int __popcll(unsigned long long x) { return __builtin_popcountll(x); }
inline int __clz(int x) { return x == 0 ? 32 : __builtin_clz(x); }
inline int __ffs(int x) { return __builtin_ffs(x); }
inline int __mul24(int x, int y) { return x * y; }
inline int __float_as_int(float x) { return __builtin_bit_cast(int, x); }
inline unsigned __float_as_uint(float x) { return __builtin_bit_cast(unsigned, x); }
inline float __int_as_float(int x) { return __builtin_bit_cast(float, x); }
inline float __uint_as_float(unsigned x) { return __builtin_bit_cast(float, x); }
inline float __fdividef(float x, float y) { return x / y; }
inline float __saturatef(float x) { return fminf(fmaxf(x, 0), 1); }
inline float rsqrtf(float x) { return 1 / sqrtf(x); }
inline double rsqrt(double x) { return 1 / sqrt(x); }

// The C library declares these names, but does not define them.
#define __expf expf
#define __logf logf
#define __log2f log2f
#define __powf powf
#define __sinf sinf
#define __cosf cosf
#define __sincosf sincosf
#define __fmaf_rn fmaf
// NOLINTEND(bugprone-reserved-identifier,bugprone-macro-parentheses,readability-identifier-naming)
