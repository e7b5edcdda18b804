// What a family's `add_peers` function is given, and the peers that several families have in common.
#pragma once

#include "schedules/family.h"
#include "schedules/peers/peers.h"

namespace temper::inline schedules {

// The peers outlive it, so they may refer to the registry, the workload and the target, but not to the list.
struct PeerList {
  const Registry& registry;
  const Workload& workload;
  const Target& target;
  bool suits_cpu_libraries;
  Peers peers;
};

// Eigen as it is usually written, if the op is among `ops`. The `eigen` extern spends some instructions on
// NaN, infinities and long sums, and this doesn't.
void add_eigen_peer(PeerList& list, CpuSchedule schedule, const Names& ops);

// Whether a CBLAS is installed, and could do all of the workload.
bool suits_cblas(const PeerList& list);
void add_cblas_peer(PeerList& list, const std::string& routine,
                    const std::function<Plan(int threads)>& prepare);

}  // namespace temper::inline schedules
