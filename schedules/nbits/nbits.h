// Weights of 4 or 8 bits that are quantised in blocks: nbits_dense and gather_quantized.
#pragma once

#include "schedules/family.h"
#include "schedules/nbits/schemas.h"

namespace temper::inline schedules {

Implementation nbits_in_floats(const KernelProvider& provider);
Obstacle may_quantize_x(const Workload& workload, const Target& target);
Implementation nbits_in_bytes(const KernelProvider& provider);
Implementation gather_quantized_rows(const KernelProvider& provider);

Families nbits_families();

}  // namespace temper::inline schedules
