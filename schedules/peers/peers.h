// What temper's kernels are compared with, besides the externs.
//
// A peer is called as its users would call it for speed: on its own threads, with its weights packed and its
// post-ops fused. It is held to temper's checks, but need not treat NaN and infinities as ONNX does, so
// select never chooses one.
#pragma once

#include "schedules/dispatch/registry.h"
#include "schedules/family.h"

namespace temper::inline schedules {

enum class Role : uint8_t {
  own,
  library,
  baseline,  // What the workload would cost without what temper does for it: fusion, narrow weights, vectors.
  ceiling    // It does none of the work, but as much arithmetic or memory traffic.
};

struct Peer {
  std::string name;  // With a colon, which no implementation's has.
  Role role;
  std::vector<Knobs> settings;  // The fastest of them counts.
  std::function<Plan(const Knobs&, Constants&)> prepare;
  // Some peers are timed on tensors in a layout of their own, so their results can't be compared. This names
  // the peer that runs the same with the reorders, and is checked in its place, setting by setting.
  std::string checked_as;
};

using Peers = std::vector<Peer>;

inline bool is_peer_name(std::string_view name) { return name.find(':') != std::string_view::npos; }

// Those of the op's family, and then those that any workload has. They refer to the arguments.
Peers find_peers(const Registry& registry, const Workload& workload, const Target& target);

// A chain with nothing fused, on the kernels that run with no table.
constexpr const char* apart_peer = "temper:apart";

constexpr const char* memory_ceiling = "ceiling:memory";

// Each of the settings, on one thread and on all.
std::vector<Knobs> on_one_and_all(const Target& target, const std::vector<Knobs>& settings = {{}});

// Whether it is one pass over tensors of those dtypes that are not empty, with nothing before its anchor.
bool suits_libraries(const Workload& workload, std::span<const DType> dtypes = std::array{DType::f32});

// What a family's `add_peers` function is given.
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
