// Starts a task's search: from the trials that earlier runs left in the store, with priors from related ones.
// If a busy machine disturbed the stored times, it starts again without them.
#pragma once

#include "tuner/store/related_trials.h"
#include "tuner/tasks/task_state.h"

namespace temper::tuner {

class TaskStarter {
 public:
  TaskStarter(TrialStore& store, const SchedulerOptions& options, TuneTotals& totals)
      : store_(store), related_trials_(store), options_(options), totals_(totals) {}

  // Stored trials are taken on trust if timing the baseline again would take over `most_review_seconds`.
  void start(TaskState& state, double most_review_seconds);

  // Times the baseline again. If the machine is quiet now, what was timed while it was busy is dropped.
  void review_stored_trials(TaskState& state, measure::Runner& runner);

 private:
  void start_search(TaskState& state, std::span<const measure::Trial> earlier_trials);

  TrialStore& store_;
  RelatedTrials related_trials_;
  const SchedulerOptions& options_;
  TuneTotals& totals_;
};

}  // namespace temper::tuner
