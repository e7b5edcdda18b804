// The libraries that this folder's families compete with.
#pragma once

#include "schedules/family.h"

namespace temper::inline schedules {

// Adds them as peers.
Family with_nbits_libraries(Family family);

}  // namespace temper::inline schedules
