// gpu.map, the schedule of any op whose outputs are each worked out on their own.
#pragma once

#include "kernels/gpu/injective/map.h"
#include "schedules/dispatch/strategy.h"

namespace temper::inline schedules {

using MapSource = gpu::Source (*)(const Workload&, const gpu::Platform&, gpu::MapKnobs);

Implementation gpu_map(MapSource source);

// Its knobs, for a schedule that ends in such a kernel.
Space map_space(const Workload& workload, const gpu::Traits& traits);
gpu::MapKnobs map_knobs(const Point& p);

}  // namespace temper::inline schedules
