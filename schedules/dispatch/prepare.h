#pragma once

#include "schedules/dispatch/ranking.h"
#include "schedules/dispatch/registry.h"

namespace temper {

// A plan for the whole workload. `candidate` runs its main pass, and any other pass is run by its plevel
// choice.
Plan prepare(const Registry& registry, const Workload& workload, const Target& target,
             const Candidate& candidate, Constants& constants);

}  // namespace temper
