#include "schedules/rotary/rotary.h"

namespace temper::inline schedules {

Families rotary_families() {
  return {{.name = "rotary_embedding",
           .generic = cpu_rotary,
           .strategies = {{"x86", simd_strategy(cpu_rotary)}, {"gpu", only(gpu_rotary())}}}};
}

}  // namespace temper::inline schedules
