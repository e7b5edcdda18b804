// Hopper's instructions for the tile copy engine and for products across four warps, as the PTX manual has
// them.
#ifndef TEMPER_EMULATED

namespace temper {

// An mbarrier. Its phase ends when `count` threads have arrived, and all the bytes that were expected.
DEVICE void make_gate(void* gate, unsigned count) {
  asm volatile("mbarrier.init.shared::cta.b64 [%0], %1;" ::"r"(shared_address(gate)), "r"(count) : "memory");
  asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
}

DEVICE void arrive(void* gate) {
  asm volatile("mbarrier.arrive.shared::cta.b64 _, [%0];" ::"r"(shared_address(gate)) : "memory");
}

DEVICE void arrive_and_expect(void* gate, unsigned bytes) {
  asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;" ::"r"(shared_address(gate)),
               "r"(bytes)
               : "memory");
}

// For the end of the phase with that parity. At first, the phase before the first counts as ended.
DEVICE void wait_at(void* gate, unsigned parity) {
  for (unsigned has_ended = 0; has_ended == 0;) {
    asm volatile(
        "{ .reg .pred p; mbarrier.try_wait.parity.shared::cta.b64 p, [%1], %2; selp.u32 %0, 1, 0, p; }"
        : "=r"(has_ended)
        : "r"(shared_address(gate)), "r"(parity)
        : "memory");
  }
}

DEVICE void copy_tile(void* to, const void* map, int x, int y, int z, void* gate) {
  asm volatile(
      "cp.async.bulk.tensor.3d.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1, {%2, %3, %4}], "
      "[%5];" ::"r"(shared_address(to)),
      "l"(map), "r"(x), "r"(y), "r"(z), "r"(shared_address(gate))
      : "memory");
}

// Tells the compiler that the whole warp has this value, so that it can stay in the registers that wgmma
// reads.
DEVICE int uniform(int value) { return __shfl_sync(~0U, value, 0); }

// All four warps of a group call one of these together. The second waits until others have given up enough.
template <int Count>
DEVICE void keep_only_registers() {
  asm volatile("setmaxnreg.dec.sync.aligned.u32 %0;" ::"n"(Count));
}
template <int Count>
DEVICE void take_registers() {
  asm volatile("setmaxnreg.inc.sync.aligned.u32 %0;" ::"n"(Count));
}

DEVICE void begin_products() { asm volatile("wgmma.fence.sync.aligned;" ::: "memory"); }
DEVICE void commit_products() { asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory"); }

template <int Pending>
DEVICE void wait_for_products() {
  asm volatile("wgmma.wait_group.sync.aligned %0;" ::"n"(Pending) : "memory");
}

// Keeps the compiler from moving a use of the sum across the instructions that write it in the background.
DEVICE void pin(float& sum) { asm volatile("" : "+f"(sum)::"memory"); }

// clang-format off
#define TEMPER_8(i) "+f"(sums[i]), "+f"(sums[(i) + 1]), "+f"(sums[(i) + 2]), "+f"(sums[(i) + 3]), \
  "+f"(sums[(i) + 4]), "+f"(sums[(i) + 5]), "+f"(sums[(i) + 6]), "+f"(sums[(i) + 7])
#define TEMPER_16(i) TEMPER_8(i), TEMPER_8((i) + 8)
#define TEMPER_32(i) TEMPER_16(i), TEMPER_16((i) + 16)
#define TEMPER_64(i) TEMPER_32(i), TEMPER_32((i) + 32)
#define TEMPER_96(i) TEMPER_64(i), TEMPER_32((i) + 64)
#define TEMPER_128(i) TEMPER_64(i), TEMPER_64((i) + 64)
#define TEMPER_LIST_16 \
  "%2, %3, %4, %5, %6, %7, %8, %9, %10, %11, %12, %13, %14, %15, %16, %17"
#define TEMPER_LIST_32 TEMPER_LIST_16 \
  ", %18, %19, %20, %21, %22, %23, %24, %25, %26, %27, %28, %29, %30, %31, %32, %33"
#define TEMPER_LIST_64 TEMPER_LIST_32 \
  ", %34, %35, %36, %37, %38, %39, %40, %41, %42, %43, %44, %45, %46, %47, %48, %49" \
  ", %50, %51, %52, %53, %54, %55, %56, %57, %58, %59, %60, %61, %62, %63, %64, %65"
#define TEMPER_LIST_96 TEMPER_LIST_64 \
  ", %66, %67, %68, %69, %70, %71, %72, %73, %74, %75, %76, %77, %78, %79, %80, %81" \
  ", %82, %83, %84, %85, %86, %87, %88, %89, %90, %91, %92, %93, %94, %95, %96, %97"
#define TEMPER_LIST_128 TEMPER_LIST_96 \
  ", %98, %99, %100, %101, %102, %103, %104, %105, %106, %107, %108, %109, %110, %111, %112, %113" \
  ", %114, %115, %116, %117, %118, %119, %120, %121, %122, %123, %124, %125, %126, %127, %128, %129"

// The descriptors come first, so that their numbers are the same for every size.
#define TEMPER_WGMMA(n, count, type, transposes)                                                          \
  asm volatile("wgmma.mma_async.sync.aligned.m64n" #n "k16.f32." type "." type " {" TEMPER_LIST_##count   \
               "}, %0, %1, 1, 1, 1, " transposes ";" : "+l"(a), "+l"(b), TEMPER_##count(0))
#define TEMPER_ANY_ORDER(n, count, type)                                         \
  if constexpr (!TransposeA && !TransposeB) TEMPER_WGMMA(n, count, type, "0, 0"); \
  if constexpr (!TransposeA && TransposeB) TEMPER_WGMMA(n, count, type, "0, 1");  \
  if constexpr (TransposeA && !TransposeB) TEMPER_WGMMA(n, count, type, "1, 0");  \
  if constexpr (TransposeA && TransposeB) TEMPER_WGMMA(n, count, type, "1, 1");
#define TEMPER_SIZE(n, count)                                              \
  if constexpr (N == (n) && Brains) { TEMPER_ANY_ORDER(n, count, "bf16") } \
  if constexpr (N == (n) && !Brains) { TEMPER_ANY_ORDER(n, count, "f16") }

// sums[64xN] += a[64x16] * b[16xN], in the background. `a` and `b` describe shared memory.
template <int N, bool Brains, bool TransposeA, bool TransposeB>
DEVICE void multiply_tiles(float (&sums)[N / 2], unsigned long long a, unsigned long long b) {
  TEMPER_SIZE(32, 16)
  TEMPER_SIZE(64, 32)
  TEMPER_SIZE(128, 64)
  TEMPER_SIZE(192, 96)
  TEMPER_SIZE(256, 128)
}
// clang-format on

}  // namespace temper

#endif
