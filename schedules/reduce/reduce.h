// Reductions over any axes, global pooling, which reduces the spatial ones, and the running sum cum_sum.
#pragma once

#include "kernels/shapes/reduce.h"
#include "schedules/family.h"

namespace temper::inline schedules {

void add_reduce_ops(OpTable& ops);
Families reduce_families();
void add_reduce_peers(PeerList& list);

// For the schemas.
void add_scan_ops(OpTable& ops);
// Lets a reduction or a scan of floats, whose reference is set, take these dtypes too.
void take_integers(OpSchema& schema, const std::vector<DType>& dtypes);

ReduceShape reduce_shape(const Stage& stage);  // For global pooling too.
ScanShape scan_shape(const Stage& stage);
// arg_max and arg_min of floats run on the row-wise kernels.
inline bool is_arg_reduction(const Stage& stage) { return stage.attributes.has("select_last_index"); }
// Whether its kernel walks each line one element at a time: a scan, or a reduction of integers or booleans.
bool is_serial(const Stage& stage);
ReduceShape serial_reduce_shape(const Stage& stage);  // For arg_max and arg_min too.

Implementation cpu_reduce(const KernelProvider& provider);
Implementation cpu_scan(const KernelProvider& provider);
Implementation gpu_serial();

}  // namespace temper::inline schedules
