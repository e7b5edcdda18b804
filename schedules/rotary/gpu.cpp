#include "schedules/injective/gpu.h"
#include "kernels/gpu/rotary/rotary.h"
#include "schedules/gpu/varying.h"
#include "schedules/rotary/rotary.h"

namespace temper::inline schedules {

Implementation gpu_rotary() {
  return gpu_map([](const Workload& workload, const gpu::Platform& platform, gpu::MapKnobs knobs) {
    return gpu::map_rotary(platform, varying(workload.anchor(), rotary_shape), varying_after(workload),
                           knobs);
  });
}

}  // namespace temper::inline schedules
