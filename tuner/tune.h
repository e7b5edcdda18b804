// Tuning as one library call: a request goes in, and a result comes back. It prints nothing, so any front end
// can use it. The program's `main` must start with serve_if_worker (tuner/worker.h).
//
//   TuneResult result = tune({.registry = registry, .sources = {{"dense 128x768 768x768"}}});
//
// The request's sources decide the kind of problem, and each kind has one function that turns them into
// tasks, has the scheduler (tuner/tasks/scheduler.h) spend the budget on those, and saves the winners:
// tuner/workloads/ for ops and models, and tuner/problems/kernel/ for a user's kernel file.
#pragma once

#include "tuner/scope.h"
#include "tuner/search/search.h"
#include "tuner/shards/options.h"
#include "tuner/tune_result.h"

namespace temper::tuner {

struct TuneRequest {
  const Registry& registry;

  // What to tune: workloads, suites, models and logs, or else one kernel file.
  importer::Sources sources;
  bool refresh = false;  // In place of sources, the table's stale entries, which are measured afresh.
  ScopeOptions scope;

  // How.
  double budget_seconds = 0;  // Of wall-clock time. 0 for what a kernel file says, or else a minute.
  std::string search = SearchOptions().name;
  int64_t seed = 0;
  bool fresh = false;  // Measure again what the store already holds.
  ShardOptions shards;
  const StopToken* stop = &never_stop;

  // Where the results go.
  TableOption table;           // The winners of workloads.
  std::string store;           // Every trial, which later runs resume and learn from. Empty for the default.
  std::string record;          // If it is given, one problem's trials as a recorded space.
  std::string kernel_results;  // A kernel file's T4 results. Empty for NAME.results.json.
  std::string kernel_header;   // A kernel file's winning defines. Empty for NAME.tuned.h.
};

// Throws InputError or RunError if it can't start or can't save. A problem that fails is part of the result.
TuneResult tune(const TuneRequest& request, const ProgressCallback& progress = {});

}  // namespace temper::tuner
