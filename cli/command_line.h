// The `temper` program, as a function, so that tests can build it with other registries.
#pragma once

#include "schedules/dispatch/registry.h"

namespace temper::cli {

// All of `main`, for the ops and implementations in `registry`, to which plugins are added.
int run_command_line(Registry& registry, int argc, char** argv);

}  // namespace temper::cli
