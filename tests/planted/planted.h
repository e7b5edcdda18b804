#pragma once

#include "schedules/dispatch/registry.h"

namespace temper::testing {

// Adds faulty implementations of dense, named planted.*, at `plevel`, on every CPU target.
void add_planted(Registry& registry, int plevel);

}  // namespace temper::testing
