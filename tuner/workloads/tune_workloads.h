// Tunes workloads of temper's own ops into a table, wherever they came from: a suite, a model, a log, or the
// table.
#pragma once

#include "tuner/tune_run.h"

namespace temper::tuner {

// Workloads that share a thread count and a cache mode. The table and the store keep those apart, so each
// group is tuned by itself, with a share of the budget.
struct WorkloadGroup {
  Scope scope;
  Suite suite;
};

void tune_workloads(TuneRun& run, Suite suite);

// Tunes the table's stale entries again, starting from their old winners.
void refresh_table(TuneRun& run);

// Writes the table after each group, whose suite is cut down to what was taken on. After a request to stop,
// the groups that were not begun are dropped.
void tune_groups(TuneRun& run, std::vector<WorkloadGroup>& groups);

// One for each thread count.
std::vector<Scope> scopes_of(const TuneRequest& request);

// Whatever could stop the results from being saved is found before any time is spent.
void check_table_and_store(const TuneRequest& request);

}  // namespace temper::tuner
