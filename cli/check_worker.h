#pragma once

#include "schedules/dispatch/registry.h"

namespace temper::cli {

// This binary as one side of a check, which another build of temper may be running.
void serve_check(Registry& registry);

}  // namespace temper::cli
