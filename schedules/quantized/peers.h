// The libraries that this folder's families compete with.
#pragma once

#include "schedules/family.h"

namespace temper::inline schedules {

// Adds them as peers, and as externs in the strategy for x86.
Family with_quantized_libraries(Family family);

}  // namespace temper::inline schedules
