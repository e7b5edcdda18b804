// Places the results of a sequence's nodes in one block of memory. Two results share a place if the first
// has had its last reader before the second is written.
#pragma once

#include "schedules/dispatch/sequence/node.h"

namespace temper::inline schedules {

struct Arena {
  std::vector<int64_t> offsets;  // By the index of a result's slot.
  int64_t bytes = 0;
};

// Each result takes the first gap that holds it, which keeps the part in use small and so in cache.
Arena plan_arena(std::span<const NetworkNode> nodes, int64_t alignment);

}  // namespace temper::inline schedules
