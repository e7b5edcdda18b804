#pragma once

#include "schedules/dispatch/registry.h"

namespace temper::inline schedules {

// Both vendors reach these through the key `gpu`. Each overrides the products that its library serves.
void add_gpu_strategies(Registry& registry);

}  // namespace temper::inline schedules
