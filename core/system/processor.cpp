#include "core/system/processor.h"

namespace temper::host {

bool supports([[maybe_unused]] std::string_view isa) {
#if TEMPER_X86
  __builtin_cpu_init();  // An exported project asks before `main`.
  const bool avx2 =
      __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") && __builtin_cpu_supports("f16c");
  if (isa == "avx2") return avx2;
  return isa == "avx512" && avx2 && __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512dq") &&
         __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512vl");
#else
  return false;
#endif
}

}  // namespace temper::host
