// Times candidates with Google Benchmark, so that the tools which read its JSON read temper's too.
#pragma once

#include "measure/problem.h"

namespace temper::bench {

struct BenchRow {
  std::string label;
  const measure::Problem* problem;  // Null for a row that is only reported, and has no rates.
  Candidate candidate;
  std::string source;   // How the candidate was chosen.
  std::string failure;  // Why it can't be timed, if it can't.

  // Of one call, for each repetition.
  std::vector<double> seconds;
  std::map<std::string, double> counters;
  int64_t iterations = 1;  // The calls in a repetition, where Google Benchmark has timed them.
};

struct BenchOptions {
  int repetitions = 5;
  double min_seconds = 0.1;  // Of each repetition.
  uint64_t seed = 0;
  std::function<void(const BenchRow&)> on_row;  // Before it is timed.
};

// Fills in the times of the rows that have not failed.
void run_benchmarks(std::span<BenchRow> rows, Device& device, const BenchOptions& options);

// The library's JSON for no benchmark at all, whose context describes this machine.
std::string empty_benchmark_json();

}  // namespace temper::bench
