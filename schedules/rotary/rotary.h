// Rotary position embeddings: rotary_embedding.
#pragma once

#include "kernels/shapes/rotary.h"
#include "schedules/family.h"

namespace temper::inline schedules {

void add_rotary_ops(OpTable& ops);
Families rotary_families();

RotaryShape rotary_shape(const Stage& stage);

Implementation cpu_rotary(const KernelProvider& provider);
Implementation gpu_rotary();

}  // namespace temper::inline schedules
