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
};

struct BenchOptions {
  int repetitions = 5;
  double min_seconds = 0.1;  // Of each repetition.
  uint64_t seed = 0;
  std::function<void(const BenchRow&)> on_row;  // Before it is timed.
};

// Each gives the library's JSON, with no text of the rows in it: `bench_file_text` adds that. The
// first fills in the rows' times, and the second takes rows that have theirs.
std::string run_benchmarks(std::span<BenchRow> rows, Device& device, const BenchOptions& options);
std::string report_benchmarks(std::span<BenchRow> rows, const BenchOptions& options);

}  // namespace temper::bench
