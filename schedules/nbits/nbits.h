// Weights of 4 or 8 bits that are quantised in blocks: nbits_dense and gather_quantized.
#pragma once

#include "schedules/family.h"
#include "schedules/nbits/schemas.h"

namespace temper::inline schedules {

Families nbits_families();

}  // namespace temper::inline schedules
