#pragma once

#include "schedules/dispatch/registry.h"

namespace temper::inline schedules {

// Registers temper's own ops and their strategies.
void add_builtins(Registry& registry);

struct KernelProvider;

// Gives every op family the CPU schedules, over another source of microkernels, for targets with that key.
void add_cpu_provider(Registry& registry, const std::string& key, const KernelProvider& provider);

}  // namespace temper::inline schedules
