// The regression gate as one call: `temper check`. It works out what the two sides are (sides.h), and
// compares them: two stored runs by their files (stored.h), and anything else by running both alternately
// (live/).
#pragma once

#include "bench/gate/live/worker_pair.h"
#include "tuner/scope.h"

namespace temper::gate {

struct CheckRequest {
  const Registry& registry;
  Both<std::string> sides;  // Two temper binaries, plugins, tables, benchmark programs or stored runs.

  // For sides that run temper's workloads.
  importer::Sources sources;
  tuner::ScopeOptions scope;
  tuner::TableOption table;

  Names thresholds;  // These three are as Rules takes them.
  Names only;
  Names skipped;
  Names allowed_libraries;    // Patterns for those that either side may load from anywhere.
  double budget_seconds = 0;  // 0 for one that grows with the number of benchmarks.
  double timeout_seconds = PairOptions().timeout_seconds;
  std::string inconclusive = "fail";  // Or "pass".
  bool allows_different_machines = false;
  int64_t seed = 0;

  // The files that `conclude` writes, if any.
  std::string out;
  std::string markdown;
  std::string junit;
};

Findings check(const CheckRequest& request, const ProgressCallback& progress = {});

// Writes the request's files, and says whether the gate passes.
Ending conclude(const CheckRequest& request, const Findings& findings);

}  // namespace temper::gate
