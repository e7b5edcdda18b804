#include "schedules/quantized/peers.h"

namespace temper::inline schedules {

Family with_quantized_libraries(Family family) { return family; }

}  // namespace temper::inline schedules
