#include "schedules/nbits/gpu.h"

namespace temper::inline schedules {

Family with_nbits_gpu_strategies(Family family) { return family; }

}  // namespace temper::inline schedules
