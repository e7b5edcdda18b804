// NVIDIA's instructions for tensor cores from sm_80 on, as the PTX manual has them.
#ifndef TEMPER_EMULATED

namespace temper {

DEVICE unsigned shared_address(const void* pointer) { return __cvta_generic_to_shared(pointer); }

// Global to shared memory, in the background. Without `is_real` it reads nothing, and writes zeros.
template <int Bytes>
DEVICE void copy_async(void* to, const void* from, bool is_real) {
  const int read = is_real ? Bytes : 0;
  if constexpr (Bytes == 16) {
    asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;" ::"r"(shared_address(to)), "l"(from),
                 "r"(read));
  } else {
    asm volatile("cp.async.ca.shared.global [%0], [%1], %3, %2;" ::"r"(shared_address(to)), "l"(from),
                 "r"(read), "n"(Bytes));
  }
}

DEVICE void commit_copies() { asm volatile("cp.async.commit_group;"); }

// For this thread's copies, apart from the latest `Pending` groups.
template <int Pending>
DEVICE void wait_for_copies() {
  asm volatile("cp.async.wait_group %0;" ::"n"(Pending) : "memory");
}

// Four 8x8 matrices of 16-bit elements. Lane 8i + j names row j of matrix i.
template <bool Transposed>
DEVICE void load_matrices(unsigned (&words)[4], const void* row) {
#define TEMPER_LDMATRIX(order)                                                          \
  asm volatile("ldmatrix.sync.aligned.m8n8.x4" order ".shared.b16 {%0,%1,%2,%3}, [%4];" \
               : "=r"(words[0]), "=r"(words[1]), "=r"(words[2]), "=r"(words[3])         \
               : "r"(shared_address(row))                                               \
               : "memory")
  if constexpr (Transposed) {
    TEMPER_LDMATRIX(".trans");
  } else {
    TEMPER_LDMATRIX("");
  }
}

// sums[16x8] += a[16x16] * b[16x8], across a warp.
template <bool Brains>
DEVICE void multiply_fragments(float* sums, const unsigned (&a)[4], unsigned b0, unsigned b1) {
#define TEMPER_MMA(type)                                           \
  asm("mma.sync.aligned.m16n8k16.row.col.f32." type "." type       \
      ".f32 {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, {%0,%1,%2,%3};" \
      : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3]) \
      : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b0), "r"(b1))
  if constexpr (Brains) {
    TEMPER_MMA("bf16");
  } else {
    TEMPER_MMA("f16");
  }
}

// sums[16x8] += a[16x32] * b[32x8], on bytes. The sums wrap.
template <bool SignedA, bool SignedB>
DEVICE void multiply_byte_fragments(int* sums, const unsigned (&a)[4], unsigned b0, unsigned b1) {
#define TEMPER_BYTE_MMA(left, right)                                \
  asm("mma.sync.aligned.m16n8k32.row.col.s32." left "8." right      \
      "8.s32 {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, {%0,%1,%2,%3};" \
      : "+r"(sums[0]), "+r"(sums[1]), "+r"(sums[2]), "+r"(sums[3])  \
      : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b0), "r"(b1))
  TEMPER_BYTE_TYPES(TEMPER_BYTE_MMA, SignedA, SignedB)
}

}  // namespace temper

#endif
