// The measurements behind run_bench. Each checks its kernels, times them, adds the results to `run`, and
// gives the run as Google Benchmark's JSON.
#pragma once

#include "bench/runs/bench.h"

namespace temper::bench {

// Each workload alone, or against its peers. If it is asked to stop, it gives those that it has finished.
Json bench_suite(const BenchRequest& request, const Scope& scope, const Suite& suite, tuner::BenchRun& run,
                 const ProgressCallback& progress);

// A whole model, with the table and without, at each of its sizes. The time of each node is under
// "end_to_end".
Json bench_model(const BenchRequest& request, const Scope& scope, tuner::BenchRun& run,
                 const ProgressCallback& progress);

}  // namespace temper::bench
