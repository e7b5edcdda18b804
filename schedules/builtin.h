#pragma once

#include "schedules/dispatch/registry.h"

namespace temper {

// Registers temper's own ops and their strategies.
void add_builtins(Registry& registry);

}  // namespace temper
