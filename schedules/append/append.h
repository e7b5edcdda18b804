// Writing rows into a cache, as a decoder does with its keys and values: append.
#pragma once

#include "kernels/shapes/append.h"
#include "schedules/family.h"

namespace temper::inline schedules {

void add_append_ops(OpTable& ops);
Families append_families();

AppendShape append_shape(const Stage& stage);

Implementation cpu_append(const KernelProvider& provider);
Implementation gpu_append();

}  // namespace temper::inline schedules
