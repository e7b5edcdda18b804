// The GPU strategies of this folder's families.
#pragma once

#include "schedules/family.h"

namespace temper::inline schedules {

Family with_nbits_gpu_strategies(Family family);

}  // namespace temper::inline schedules
