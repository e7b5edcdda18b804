// Where the results of a network's nodes lie, so that those which are never alive together share memory.
#pragma once

#include "schedules/network/network.h"

namespace temper::inline schedules {

struct Arena {
  std::vector<int64_t> offsets;  // By the index of a result's slot.
  int64_t bytes = 0;
};

// Each result takes the first gap that holds it, which keeps the part in use small and so in cache.
Arena plan_arena(std::span<const NetworkNode> nodes, int64_t alignment);

}  // namespace temper::inline schedules
