#include "schedules/injective/gpu.h"
#include "kernels/gpu/rotary/rotary.h"
#include "schedules/ops/fusion.h"
#include "schedules/rotary/rotary.h"

namespace temper::inline schedules {

Implementation gpu_rotary() {
  return gpu_map([](const Workload& workload, const gpu::Platform& platform, gpu::MapKnobs knobs) {
    return gpu::map_rotary(platform, rotary_shape(workload.anchor()), fusion_of(workload).after, knobs);
  });
}

}  // namespace temper::inline schedules
