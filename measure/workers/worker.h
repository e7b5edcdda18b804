// The worker's end of protocol.h: the main loop of a process that checks, times or compiles candidates.
#pragma once

#include "measure/problem.h"
#include "schedules/dispatch/plugin.h"

namespace temper::measure {

// Makes a problem again from its recipe. The target outlives the problem.
using ProblemReader =
    std::function<std::unique_ptr<Problem>(const std::string& recipe, const Target& target)>;

// The body of a worker process: answers the requests of the process `parent` for as long as it lives.
// It first has that process's plugins loaded.
void serve_as_worker(int64_t parent, FunctionRef<void(std::span<const Plugin>)> load_plugins,
                     const ProblemReader& read_problem);

}  // namespace temper::measure
