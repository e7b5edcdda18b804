// What temper's kernels are compared with, besides the externs.
//
// A peer is called as its users would call it for speed: on its own threads, with its weights packed and its
// post-ops fused. It is held to temper's checks, but need not treat NaN and infinities as ONNX does, so
// select never chooses one.
#pragma once

#include "schedules/dispatch/registry.h"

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
};

using Peers = std::vector<Peer>;

inline bool is_peer_name(std::string_view name) { return name.find(':') != std::string_view::npos; }

// Those of the op's family, and then those that any workload has. They refer to the arguments.
Peers find_peers(const Registry& registry, const Workload& workload, const Target& target);

constexpr const char* memory_ceiling = "ceiling:memory";

// Each of the settings, on one thread and on all.
std::vector<Knobs> on_one_and_all(const Target& target, const std::vector<Knobs>& settings = {{}});

// Whether it is one pass over f32 tensors that are not empty, with nothing before its anchor.
bool suits_libraries(const Workload& workload);

}  // namespace temper::inline schedules
