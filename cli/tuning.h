// Tuning sets of workloads into a table, for `tune` and `table refresh`.
#pragma once

#include "cli/tune_report.h"
#include "tuner/store/store_file.h"

namespace temper::cli {

struct TuningFlags {
  double budget_seconds = 60;
  std::string store = default_store;
  std::string search = SearchOptions().name;
  bool fresh = false;
  bool keeps_trials = false;
  int64_t seed = 0;
  ScopeFlags scope;
  TableFlag table;

  void declare(Flags& flags);
};

// It starts now, and Ctrl-C cuts it short once tuning is under way.
Budget start_budget(const TuningFlags& given);

// Shares the budget among the parts, writes the table after each, and prints the report. Gives the exit
// status.
int tune_parts(std::deque<TunePart>& parts, Budget& budget, const TuningFlags& given);

}  // namespace temper::cli
