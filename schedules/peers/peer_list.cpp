#include "schedules/peers/peer_list.h"

#include <algorithm>

#include "kernels/extern/blas/sgemm.h"
#include "schedules/ops/fusion.h"

namespace temper::inline schedules {

void add_eigen_peer(PeerList& list, CpuSchedule schedule, const Names& ops) {
  if (!list.suits_cpu_libraries || list.target.kind != "x86" ||
      std::ranges::count(ops, list.workload.anchor().op->name) == 0)
    return;
  list.peers.push_back({"eigen:plain", Role::library, on_one_and_all(list.target, {{{"tasks", 1}}}),
                        [schedule, &workload = list.workload, &target = list.target](const Knobs& knobs,
                                                                                     Constants& constants) {
                          return schedule(plain_eigen_provider()).prepare(workload, target, knobs, constants);
                        }});
}

bool suits_cblas(const PeerList& list) {
  return list.suits_cpu_libraries && fusion_of(list.workload).after.steps.empty() &&
         list.workload.cost().bytes <= 0x1p32 && blas::cblas.library().is_loaded();
}

void add_cblas_peer(PeerList& list, const std::string& routine,
                    const std::function<Plan(int threads)>& prepare) {
  list.peers.push_back({"cblas:" + routine, Role::library, on_one_and_all(list.target),
                        [prepare](const Knobs& knobs, Constants&) {
                          Plan plan = prepare(static_cast<int>(knobs.integer(threads_knob)));
                          plan.thread_pool = "cblas";
                          return plan;
                        }});
}

}  // namespace temper::inline schedules
