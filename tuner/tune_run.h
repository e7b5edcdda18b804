// One call of tune() while it is under way: what every kind of problem shares.
#pragma once

#include "tuner/tasks/scheduler.h"
#include "tuner/tune.h"

namespace temper::tuner {

struct TuneRun {
  // The budget starts now.
  TuneRun(const TuneRequest& tune_request, const ProgressCallback& callback);

  // Reports what is about to be tuned.
  void announce(const std::string& what, double seconds, const Scope& scope) const;

  // Spends `share`, which is the budget or a part of it, on the tasks, and adds them to the result. From here
  // on, a request to stop is heeded.
  std::vector<TaskResult> run_tasks(const Scope& scope, std::span<const Task> tasks, measure::Runner& runner,
                                    TrialStore& store, measure::Budget& share);

  // Writes the request's `record`.
  void write_record(const std::vector<measure::Trial>& trials) const;

  // Works out the ending, unless it is already worse.
  TuneResult finish();

  const TuneRequest& request;
  const ProgressCallback& progress;
  measure::Budget budget;
  bool keeps_trials;  // In the results of tasks.
  TuneResult result;
};

// A budget that a request to stop cuts short.
measure::Budget stoppable_budget(double seconds, const StopToken& stop);

}  // namespace temper::tuner
