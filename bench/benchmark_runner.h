// Times candidates with Google Benchmark, so that the tools which read its JSON read temper's too.
#pragma once

#include "tuner/problem.h"

namespace temper {

struct BenchRow {
  std::string label;
  const Problem* problem;
  Candidate candidate;
  std::string source;   // How the candidate was chosen.
  std::string failure;  // Why it can't be timed, if it can't.

  // Of one call, for each repetition.
  std::vector<double> seconds;
};

struct BenchOptions {
  int repetitions = 5;
  double min_seconds = 0.1;  // Of each repetition.
  uint64_t seed = 0;
  std::map<std::string, std::string> context;
  std::function<void(const BenchRow&)> on_row;  // Before it is timed.
};

// Fills in the rows' times, and gives Google Benchmark's JSON. Call it once in a process.
std::string run_benchmarks(std::span<BenchRow> rows, Device& device, const BenchOptions& options);

}  // namespace temper
