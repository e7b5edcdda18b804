// The ops that put the elements of a line in order: top_k.
#pragma once

#include "kernels/shapes/sort.h"
#include "schedules/family.h"

namespace temper::inline schedules {

void add_sort_ops(OpTable& ops);
Families sort_families();

TopKShape top_k_shape(const Stage& stage);

Implementation cpu_top_k(const KernelProvider& provider);
Implementation gpu_top_k();

}  // namespace temper::inline schedules
