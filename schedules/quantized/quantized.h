// Products and convolutions of 8-bit integers, and dynamic quantisation.
#pragma once

#include "schedules/family.h"
#include "schedules/quantized/schemas.h"

namespace temper::inline schedules {

Families quantized_families();

}  // namespace temper::inline schedules
