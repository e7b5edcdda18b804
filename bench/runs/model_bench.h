// Benchmarks a whole model with the table and without: loads it twice, checks the kernels of both, makes up
// the inputs that were not given, and has bench/end_to_end.h time them.
#pragma once

#include "bench/runs/bench.h"

namespace temper::bench {

// Adds to `run` a tuned and an untuned result at each of the model's sizes. Gives their Google Benchmark
// JSON, with the time of each node under "end_to_end".
std::string bench_model(const BenchRequest& request, const Scope& scope, tuner::BenchRun& run,
                        const ProgressCallback& progress);

}  // namespace temper::bench
