// What temper adds to Google Benchmark's JSON, so that a file holds as much of a run as the store does.
#pragma once

#include "bench/benchmark_runner.h"
#include "tuner/store/bench_store.h"

namespace temper {

// The rows are those that gave `library_json`, and the run has a result for each.
std::string bench_file_text(const std::string& library_json, std::span<const BenchRow> rows,
                            const BenchRun& run);

// Takes any program's file.
BenchRun read_bench_file(const Path& path);

}  // namespace temper
