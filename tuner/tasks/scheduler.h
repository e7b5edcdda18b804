// The task scheduler, which shares one wall-clock budget among tasks. It goes through three phases:
//
// 1. The survey tries every implementation's default, heaviest task first, so that a short run still has an
//    answer.
// 2. The search gives each turn to the task whose next trial is expected to save most, for the time that it
//    takes.
// 3. The finals (tuner/finals/) race each task's fastest candidates, and confirm a winner. Time is kept back
//    for them.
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
