// The callbacks of a plugin that touch tensors: `prepare`, `run` and `release`.
#pragma once

#include "schedules/dispatch/implementation.h"
#include "temper/plugin.h"

namespace temper::inline schedules {

// For a workload of one stage. This and the plan's call throw RunError with a callback's failure.
Plan prepare_plugin(const TemperImplementation* given, const Workload& workload, const Target& target,
                    const Knobs& knobs, Constants& constants);

}  // namespace temper::inline schedules
