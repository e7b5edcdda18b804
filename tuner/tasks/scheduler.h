// Spends one wall-clock budget on a set of problems: a survey of their defaults, a search, and the finals.
#pragma once

#include "measure/budget.h"
#include "measure/runner.h"
#include "tuner/search/search.h"
#include "tuner/store/trial_store.h"
#include "tuner/tasks/task.h"

namespace temper::tuner {

struct SchedulerProgress {
  std::string_view phase;
  std::string_view label;  // Of the task that has the turn.
  TuneTotals totals;
};

struct SchedulerOptions {
  std::string search = SearchOptions().name;
  uint64_t seed = 0;
  bool keeps_trials = false;  // In the results.
  std::function<void(const SchedulerProgress&)> on_progress = [](const SchedulerProgress&) {};
  std::function<void(const Task&, const measure::Trial&)> on_failure = [](const Task&,
                                                                          const measure::Trial&) {};
};

struct SchedulerResult {
  std::vector<TaskResult> tasks;
  TuneTotals totals;
};

SchedulerResult schedule_tasks(std::span<const Task> tasks, measure::Runner& runner, TrialStore& store,
                               measure::Budget& budget, const SchedulerOptions& options);

}  // namespace temper::tuner
