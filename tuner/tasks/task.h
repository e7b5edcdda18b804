// A task is one problem as the scheduler is given it, with what is already known about it. It knows nothing
// of tables, ops or kernel files, so every kind of problem is tuned the same way.
#pragma once

#include "measure/problem.h"
#include "measure/trial.h"
#include "tuner/tune_result.h"

namespace temper::tuner {

struct Task {
  std::unique_ptr<measure::Problem> problem;
  std::string label;
  int64_t count = 1;
  std::optional<Ranking> incumbent;     // What the table holds now.
  bool incumbent_is_left_out = false;   // It is current, but this run's variants were narrowed.
  std::optional<Candidate> suggestion;  // Tried early, like the incumbent.
  bool fresh = false;                   // Its trials in the store are measured again.
  double most_trials = HUGE_VAL;        // With those of earlier runs.
  // What runs with no table, with no time yet, if the problem's variants were narrowed to leave it out.
  std::optional<Timed> left_out_default;
};

// What tune() reports of a task, with what else is needed to save its winner. The scheduler leaves the device
// and the conditions for its caller to fill in.
struct TaskResult : ProblemResult {
  std::optional<Ranking> remeasured;  // A kept winner's new times, if it raced and was not beaten.
  bool incumbent_failed = false;      // It failed its check, so it must leave the table.
  bool is_retimed = false;            // An earlier run's times were disturbed, and the ranking has new ones.
  std::vector<measure::Trial> kept_trials;

  // The faster of the task's left-out default and the ranking's winner, with the former as its baseline.
  std::optional<Ranking> against_default;
  bool left_out_default_failed = false;
};

}  // namespace temper::tuner
