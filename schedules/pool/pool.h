// Pooling with a sliding window: max_pool and average_pool. Global pooling is a reduction, in reduce/.
#pragma once

#include "kernels/shapes/pool.h"
#include "schedules/family.h"

namespace temper::inline schedules {

void add_pool_ops(OpTable& ops);
Families pool_families();
void add_pool_peers(PeerList& list);
void add_onednn_pooling(PeerList& list, const PoolShape& shape);  // For global pooling too.

PoolShape pool_shape(const Stage& stage);

Implementation cpu_pool(const KernelProvider& provider);
Implementation gpu_pool();
Obstacle has_small_window(const Workload& workload, const Target& target);

}  // namespace temper::inline schedules
