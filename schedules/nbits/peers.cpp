#include "schedules/nbits/peers.h"

namespace temper::inline schedules {

Family with_nbits_libraries(Family family) { return family; }

}  // namespace temper::inline schedules
