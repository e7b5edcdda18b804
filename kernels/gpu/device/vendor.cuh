// All that differs between CUDA and HIP. It includes nothing, since a node may have no headers.
// device/emulator/prelude.cuh declares the same for the CPU.
#ifndef TEMPER_EMULATED

#define INLINED __attribute__((always_inline))  // For a large lambda that is called twice.
#define DEVICE __device__ inline INLINED
#define UNROLL _Pragma("unroll")
#define ROLLED _Pragma("unroll 1")

#ifdef __HIP__
// HIP's second bound means something else, and its compiler does well without it.
#define KERNEL(threads, resident) __global__ __launch_bounds__(threads)
#define PARAMETER const
#else
#define KERNEL(threads, resident) __global__ __launch_bounds__(threads, resident)
#define PARAMETER const __grid_constant__
#endif

extern __shared__ __attribute__((aligned(1024))) char temper_shared[];

namespace temper {

DEVICE unsigned thread_index() { return threadIdx.x; }
DEVICE unsigned block_index() { return blockIdx.x; }
DEVICE char* shared_memory() { return temper_shared; }
DEVICE void barrier() { __syncthreads(); }

// The emulator checks each access here.
DEVICE void note_read(const void* /*address*/, int /*bytes*/) {}
DEVICE void note_write(void* /*address*/, int /*bytes*/) {}

DEVICE unsigned to_bits(float x) { return __float_as_uint(x); }
DEVICE float from_bits(unsigned bits) { return __uint_as_float(bits); }
DEVICE unsigned count_bits(unsigned bits) { return __popc(bits); }

#ifdef __HIP__

DEVICE unsigned shuffle_xor(unsigned bits, int mask) { return __shfl_xor(static_cast<int>(bits), mask); }
DEVICE float half_to_float(unsigned short bits) { return __builtin_bit_cast(_Float16, bits); }
DEVICE unsigned short float_to_half(float x) {
  return __builtin_bit_cast(unsigned short, static_cast<_Float16>(x));
}
DEVICE float quick_exp2(float x) { return __builtin_exp2f(x); }
DEVICE float quick_log2(float x) { return log2f(x); }
DEVICE float quick_reciprocal(float x) { return __builtin_amdgcn_rcpf(x); }

// (bits & mask) | more. The compilers would take two instructions where the last two are constants.
DEVICE unsigned masked_or(unsigned bits, unsigned mask, unsigned more) {
  unsigned result;
  asm("v_and_or_b32 %0, %1, %2, %3" : "=v"(result) : "v"(bits), "s"(mask), "v"(more));
  return result;
}

// sum plus the products of the four bytes of a and b. No instruction that these GPUs share mixes signs.
template <bool SignedA, bool SignedB>
DEVICE int dot_of_bytes(int a, int b, int sum) {
  static_assert(SignedA && SignedB);
#if defined(__gfx906__) || defined(__gfx908__) || defined(__gfx90a__) || defined(__gfx942__) || \
    defined(__gfx950__) || defined(__gfx1030__) || defined(__gfx1031__) || defined(__gfx1032__)
  return __builtin_amdgcn_sdot4(a, b, sum, false);
#else
  unsigned total = sum;
  UNROLL for (int bit = 0; bit < 32; bit += 8) {
    total += static_cast<signed char>(a >> bit) * static_cast<signed char>(b >> bit);
  }
  return total;
#endif
}

// The value is worked out by here. HIP's compiler would put a loop's products off until after all of its
// loads, and run out of registers to hold those.
template <class T>
DEVICE void settle(T& value) {
  asm volatile("" : "+v"(value)::"memory");
}

#else

template <class T>
DEVICE void settle(T& /*value*/) {}

DEVICE unsigned shuffle_xor(unsigned bits, int mask) { return __shfl_xor_sync(~0U, bits, mask); }

DEVICE unsigned masked_or(unsigned bits, unsigned mask, unsigned more) {
  asm("lop3.b32 %0, %0, %1, %2, 0xea;" : "+r"(bits) : "r"(mask), "r"(more));
  return bits;
}

// Calls `with` on PTX's names for the types of two operands' bytes.
#define TEMPER_BYTE_TYPES(with, signed_a, signed_b) \
  if constexpr (signed_a && signed_b) {             \
    with("s", "s");                                 \
  } else if constexpr (signed_a) {                  \
    with("s", "u");                                 \
  } else if constexpr (signed_b) {                  \
    with("u", "s");                                 \
  } else {                                          \
    with("u", "u");                                 \
  }

template <bool SignedA, bool SignedB>
DEVICE int dot_of_bytes(int a, int b, int sum) {
#define TEMPER_DP4A(left, right) \
  asm("dp4a." left "32." right "32 %0, %1, %2, %0;" : "+r"(sum) : "r"(a), "r"(b))
  TEMPER_BYTE_TYPES(TEMPER_DP4A, SignedA, SignedB)
  return sum;
}

DEVICE float half_to_float(unsigned short bits) {
  float x;
  asm("cvt.f32.f16 %0, %1;" : "=f"(x) : "h"(bits));
  return x;
}

DEVICE unsigned short float_to_half(float x) {
  unsigned short bits;
  asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(x));
  return bits;
}

// Each is within 2 units in the last place, or 2^-22 for a logarithm near 1. Subnormal results become 0.
#define TEMPER_APPROXIMATION(name, instruction)     \
  DEVICE float name(float x) {                      \
    float y;                                        \
    asm(instruction " %0, %1;" : "=f"(y) : "f"(x)); \
    return y;                                       \
  }
TEMPER_APPROXIMATION(quick_exp2, "ex2.approx.ftz.f32")
TEMPER_APPROXIMATION(quick_log2, "lg2.approx.f32")
TEMPER_APPROXIMATION(quick_reciprocal, "rcp.approx.ftz.f32")

#endif

// Shortcuts for what device/elements.cuh otherwise spells out.
#if __CUDA_ARCH__ >= 800
#define TEMPER_HAS_SHORTCUTS

DEVICE float max_or_nan(float x, float y) {
  asm("max.NaN.f32 %0, %0, %1;" : "+f"(x) : "f"(y));
  return x;
}

DEVICE unsigned two_halves(float low, float high) {
  unsigned bits;
  asm("cvt.rn.f16x2.f32 %0, %1, %2;" : "=r"(bits) : "f"(high), "f"(low));
  return bits;
}

DEVICE unsigned two_brains(float low, float high) {
  unsigned bits;
  asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(bits) : "f"(high), "f"(low));
  return bits;
}

DEVICE void load_past_l1(unsigned (&words)[4], const void* from) {
  asm volatile("ld.global.L1::no_allocate.v4.u32 {%0, %1, %2, %3}, [%4];"
               : "=r"(words[0]), "=r"(words[1]), "=r"(words[2]), "=r"(words[3])
               : "l"(from));
}

#endif

#if __CUDA_ARCH__ >= 900
DEVICE void let_next_kernel_start() { asm volatile("griddepcontrol.launch_dependents;"); }
DEVICE void wait_for_previous_kernel() { asm volatile("griddepcontrol.wait;" ::: "memory"); }
#else
DEVICE void let_next_kernel_start() {}
DEVICE void wait_for_previous_kernel() {}
#endif

}  // namespace temper

#endif
