#include "schedules/sort/sort.h"

namespace temper::inline schedules {

Families sort_families() {
  return {{.name = "top_k",
           .generic = cpu_top_k,
           .strategies = {{"x86", simd_strategy(cpu_top_k)}, {"gpu", only(gpu_top_k())}}}};
}

}  // namespace temper::inline schedules
