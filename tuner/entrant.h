// One task as a run goes on: its claim on the budget, and what can be said of it at the end.
#pragma once

#include "tuner/job.h"
#include "tuner/tuner.h"

namespace temper {

struct Entrant {
  const Task* task;
  std::string key;
  Cost cost;
  std::unique_ptr<Job> job;  // Made when it is first reached: a suite may be far longer than the budget.
  std::optional<StoredFinals> stored;
  std::optional<Ranking> decided;
  std::optional<Ranking> undecided;
  std::string failure;
  bool searching = true;

  // These are measured once there are trials, and guessed from the cost until then.
  double call_seconds() const;
  double trial_seconds() const;
  double weight() const { return static_cast<double>(task->count) * call_seconds(); }

  // What one more trial may be expected to save in a run of the model, for each second that it takes.
  double gain_a_second() const;

  const Trial* baseline() const { return job && failure.empty() ? job->baseline(Pool::all) : nullptr; }

  // Whether an earlier conclusion names only candidates that compete in this run and have not failed in it.
  bool can_stand(const Ranking& ranking) const;

  // The conclusion of an earlier run that stands until this run's finals decide otherwise.
  const Ranking* earlier() const;

  TaskResult conclude() const;
};

}  // namespace temper
