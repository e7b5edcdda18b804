// Describes everything that this build has: ops with their implementations and knobs, targets, built-in
// suites and executors. `temper list` prints its text from this same JSON, so the two always agree.
#pragma once

#include "core/json.h"
#include "schedules/dispatch/registry.h"

namespace temper::bench {

// An array for each of "ops", "targets", "suites" and "executors". The implementations are those of the
// target.
Json catalog(const Registry& registry, const Target& target);

}  // namespace temper::bench
