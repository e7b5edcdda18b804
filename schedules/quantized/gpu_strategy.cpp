#include "schedules/quantized/gpu.h"

namespace temper::inline schedules {

Family with_quantized_gpu_strategies(Family family) { return family; }

}  // namespace temper::inline schedules
