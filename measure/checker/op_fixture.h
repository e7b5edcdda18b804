// The checker's entry for ops: it puts a workload's tensors on a device, and builds candidates that can be
// checked against the reference and timed on them. The parts are in op/.
#pragma once

#include "measure/problem.h"
#include "schedules/dispatch/registry.h"

namespace temper::measure {

// Packed weights are kept from trial to trial, up to this much for each set of inputs.
constexpr int64_t max_kept_packed_bytes = int64_t{256} << 20;

// The registry, target and device must outlive it.
std::unique_ptr<Fixture> make_op_fixture(const Registry& registry, Workload workload, const Target& target,
                                         Device& device, uint64_t seed);

bool is_from_plugin(const Registry& registry, const Workload& workload, const Target& target,
                    const Candidate& candidate);

}  // namespace temper::measure
