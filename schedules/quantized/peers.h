// The libraries that this folder's families compete with.
#pragma once

#include "schedules/family.h"

namespace temper::inline schedules {

// Adds them as peers, and as externs in the strategy for x86.
Family with_quantized_libraries(Family family);

// What a peer's first stage is checked against, or null if that is no product with scales. A library scales
// its sums in an order of its own, so its integers may be off by one where they are nearly ties.
OwnReference quantized_peer_reference(const Workload& workload);

}  // namespace temper::inline schedules
