#include "core/system/processor.h"

#if TEMPER_X86
#include <cpuid.h>
#endif

namespace temper::host {

#if TEMPER_X86
namespace {

// clang's __builtin_cpu_supports knows this one only from version 19.
bool has_avx_vnni() {
  unsigned eax = 0;
  unsigned other = 0;
  return __get_cpuid_count(7, 1, &eax, &other, &other, &other) != 0 && (eax & bit_AVXVNNI) != 0;
}

}  // namespace
#endif

bool supports([[maybe_unused]] std::string_view isa) {
#if TEMPER_X86
  __builtin_cpu_init();  // An exported project asks before `main`.
  const bool avx2 =
      __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") && __builtin_cpu_supports("f16c");
  if (isa == "avx2") return avx2;
  if (isa == "avx2_vnni") return avx2 && has_avx_vnni();
  if (isa == "avx512_vnni") return supports("avx512") && __builtin_cpu_supports("avx512vnni");
  if (isa == "avx512_bf16") return supports("avx512") && __builtin_cpu_supports("avx512bf16");
  return isa == "avx512" && avx2 && __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512dq") &&
         __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512vl");
#else
  return false;
#endif
}

}  // namespace temper::host
