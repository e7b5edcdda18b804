// Tuning sets of workloads into a table, for `tune` and `table refresh`.
#pragma once

#include "cli/tune_report.h"
#include "cli/commands/commands.h"
#include "tuner/store/store_file.h"

namespace temper::cli {

struct TuningFlags {
  double budget_seconds = 0;  // Unless it is given.
  std::string store = tuner::default_store;
  std::string search = tuner::SearchOptions().name;
  bool fresh = false;
  bool keeps_trials = false;
  int64_t seed = 0;
  int status_if_nothing_measured = exit_failed;
  ScopeFlags scope;
  TableFlag table;
  std::function<void(int status, const Json&)> on_report;  // In place of printing it.

  void declare(Flags& flags);

  // One for each thread count.
  std::vector<Scope> scopes(const Registry& registry) const;
};

// Whatever could stop the results from being saved is found before any time is spent.
void check_before_tuning(const TuningFlags& given);

// It starts now, and Ctrl-C cuts it short once tuning is under way.
measure::Budget start_budget(const TuningFlags& given);

// From here on, Ctrl-C cuts the budget short.
tuner::TuneResult tune_with_progress(std::span<const tuner::Task> tasks, measure::Runner& runner,
                                     tuner::TrialStore& store, measure::Budget& budget,
                                     const TuningFlags& given);

// Prints it, and gives the exit status.
int report_tuning(const TuneReport& report, const TuningFlags& given, bool has_failed);

// As a recorded space.
void write_record(const std::vector<measure::Trial>& trials, const Path& path);

// Shares the budget among the parts, writes the table after each, and prints the report. Gives the exit
// status.
int tune_parts(std::deque<TunePart>& parts, measure::Budget& budget, const TuningFlags& given);

}  // namespace temper::cli
