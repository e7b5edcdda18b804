#include "schedules/append/append.h"

namespace temper::inline schedules {

Families append_families() {
  return {{.name = "append",
           .generic = cpu_append,
           .strategies = {{"x86", simd_strategy(cpu_append)}, {"gpu", only(gpu_append())}}}};
}

}  // namespace temper::inline schedules
