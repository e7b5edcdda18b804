// A temper binary as one side of a check. The gate sends it flags and workloads (worker/serve.h), and it
// selects, verifies and times them. The gate may be an older or a newer build of temper, so the flags travel
// as they are written on a command line.
#pragma once

#include "tuner/scope.h"

namespace temper::gate {

// The options that were given, as flags for a worker. Another build has its own defaults for the rest.
Names flags_for_worker(const Registry& registry, const tuner::ScopeOptions& scope,
                       const tuner::TableOption& table);

// If the arguments are a worker's, serves the gate until it has no more requests, and gives true.
bool serve_if_worker(Registry& registry, int argc, char** argv);

}  // namespace temper::gate
