// The entry point of a worker process. Candidates are checked and timed in a child process, so that a crash
// costs only one trial, and that child is the calling program itself, started again. So any program that
// tunes must begin its `main` with this call.
#pragma once

#include "schedules/dispatch/registry.h"

namespace temper::tuner {

// If the arguments are a worker's, serves the parent until it has no more requests, and gives true: `main`
// should then return. `registry` must hold what the parent's did before it loaded any plugin.
bool serve_if_worker(Registry& registry, int argc, char** argv);

}  // namespace temper::tuner
