#pragma once

#include "schedules/dispatch/registry.h"

namespace temper {

// Registers temper's own ops and their strategies.
void add_builtins(Registry& registry);

struct Flavour;

// Gives every op family the CPU schedules, over another source of leaves, for targets with that key.
void add_cpu_flavour(Registry& registry, const std::string& key, const Flavour& flavour);

}  // namespace temper
