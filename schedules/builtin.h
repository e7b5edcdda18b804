// The list of temper's own op families.
#pragma once

#include "schedules/dispatch/registry.h"
#include "schedules/family.h"

namespace temper::inline schedules {

// Registers their ops and strategies.
void add_builtins(Registry& registry);

void add_builtin_ops(OpTable& ops);
Families builtin_families();

}  // namespace temper::inline schedules
