// What temper adds to Google Benchmark's JSON, so that a file holds as much of a run as the store does.
#pragma once

#include "bench/benchmark_runner.h"
#include "schedules/dispatch/table/ranking_json.h"
#include "tuner/store/bench_store.h"

namespace temper::bench {

// The run has a result for each row. One that failed is listed as that many failed repetitions.
Json bench_file(const tuner::BenchRun& run, std::span<const BenchRow> rows, int repetitions);
std::string bench_file_text(const Json& file);

// Takes any program's file.
tuner::BenchRun read_bench_file(const Path& path);

// One file from those of a run's shards, with the time and commit of `start`, in the order of the labels.
Json join_bench_files(const std::vector<Json>& files, const tuner::BenchRun& start, const Names& labels);

// The run that temper's own file stands for, with only what the store keeps of one.
tuner::BenchRun stored_form(const Json& file);

}  // namespace temper::bench
