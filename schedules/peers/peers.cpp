#include "schedules/peers/peers.h"

#include <algorithm>

#include "kernels/cpu/ceilings/sweep.h"
#include "kernels/extern/blas/sgemm.h"
#include "schedules/builtin.h"
#include "schedules/cpu/common.h"
#include "schedules/dispatch/prepare.h"
#include "schedules/ops/fusion.h"

namespace temper::inline schedules {
namespace {

// A sweep of the tensors is no ceiling for an op that picks from one, or has nothing to do, and it
// writes only one output.
bool reads_everything(const Workload& workload) {
  return workload.outputs().size() == 1 && workload.output().elements() > 0 &&
         workload.inputs().front().elements() > 0 && workload.cost().bytes >= workload.tensor_bytes();
}

Peer memory_peer(const Workload& workload, const Target& target) {
  std::vector<Knobs> settings;
  for (const int64_t lockstep : {0, 1}) {
    for (const int64_t streams : {1, 4}) {
      for (const int64_t prefetch : {0, 1024})
        settings.push_back({{"lockstep", lockstep}, {"streams", streams}, {"prefetch", prefetch}});
    }
  }
  if (8 * static_cast<double>(workload.output().bytes()) > workload.cost().bytes)
    settings.push_back({{"lockstep", 0}, {"streams", 1}, {"prefetch", 1024}, {"store", "bypass"}});
  Shape bytes;
  for (const TensorType& input : workload.inputs())
    bytes.push_back(input.elements() * bits_of(input.dtype) / 8);
  // Eight streams leave room for only two inputs, such as weights and their scales, so those must be nearly
  // all the traffic.
  Shape largest = bytes;
  largest.push_back(0);
  std::ranges::sort(largest, std::greater<>());
  if (8 * static_cast<double>(largest[0] + largest[1]) > 7 * workload.cost().bytes)
    settings.push_back({{"lockstep", 0}, {"streams", 8}, {"prefetch", 512}});
  return {memory_ceiling, Role::ceiling, on_one_and_all(target, settings),
          [&workload, bytes](const Knobs& knobs, Constants&) {
            return plan_of(cpu::Sweep(bytes, workload.output().bytes(),
                                      {.threads = knobs.integer(threads_knob),
                                       .streams = knobs.integer("streams"),
                                       .prefetch_bytes = knobs.integer("prefetch"),
                                       .bypass_cache = knobs.has("store"),
                                       .is_lockstep = knobs.integer("lockstep") != 0},
                                      own_microkernels(parse_target("", 1))));
          }};
}

}  // namespace

std::vector<Knobs> on_one_and_all(const Target& target, const std::vector<Knobs>& settings) {
  std::vector<Knobs> all;
  for (Knobs setting : settings) {
    setting.set(threads_knob, target.threads);
    all.push_back(setting);
    setting.set(threads_knob, 1);
    if (target.threads > 1) all.push_back(setting);
  }
  return all;
}

bool suits_libraries(const Workload& workload, std::span<const DType> dtypes) {
  const auto is_plain = [dtypes](const TensorType& type) {
    return std::ranges::count(dtypes, type.dtype) != 0 && type.elements() > 0;
  };
  return workload.outputs().size() == 1 && split_into_passes(workload).size() == 1 &&
         &workload.anchor() == &workload.stages.front() && is_plain(workload.output()) &&
         std::ranges::all_of(workload.inputs(), is_plain) &&
         std::ranges::none_of(workload.stages, [](const Stage& stage) { return stage.op->view != nullptr; });
}

Peers find_peers(const Registry& registry, const Workload& workload, const Target& target) {
  static const Families families = builtin_families();
  PeerList list{registry, workload, target, !target.gpu && suits_libraries(workload)};
  const auto family = std::ranges::find(families, workload.anchor().op->family, &Family::name);
  if (family != families.end() && family->add_peers != nullptr) family->add_peers(list);
  if (target.gpu) return std::move(list.peers);
  if (workload.stages.size() > split_into_passes(workload).size()) {
    list.peers.push_back({apart_peer, Role::baseline, {{}}, [&](const Knobs&, Constants& constants) {
                            Constants weights = constants.only(constant_inputs(workload));
                            return prepare_apart(registry, workload, target, weights);
                          }});
  }
  if (reads_everything(workload)) list.peers.push_back(memory_peer(workload, target));
  return std::move(list.peers);
}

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
