// Checks and times the workloads of a suite in this process and its workers, alone or against their peers.
#pragma once

#include "bench/runs/bench.h"

namespace temper::bench {

// Adds the results to `run`, and gives its Google Benchmark JSON. If it is asked to stop, those are of the
// workloads that it has finished.
std::string bench_suite(const BenchRequest& request, const Scope& scope, const Suite& suite,
                        tuner::BenchRun& run, const ProgressCallback& progress);

}  // namespace temper::bench
