// The measurements that a task needs, its trials and its finals, each recorded in its state and in the store.
// When to make them is up to the scheduler: each throws OutOfTime at the deadline that it has given the
// runner.
#pragma once

#include "tuner/tasks/task_state.h"

namespace temper::tuner {

class TaskRunner {
 public:
  TaskRunner(measure::Runner& runner, TrialStore& store, measure::Budget& budget,
             const SchedulerOptions& options, TuneTotals& totals)
      : runner_(runner), store_(store), budget_(budget), options_(options), totals_(totals) {}

  // If the task has one. It comes before any trial, so that an entry can be written however soon the run
  // ends.
  void try_left_out_default(TaskState& state);

  void try_candidate(TaskState& state, const Candidate& candidate);

  // They aim to be over when `end` seconds of the budget have passed.
  void hold_finals(TaskState& state, double end);

  // Races the winner against the task's left-out default, if it has yet to meet that.
  void hold_default_race(TaskState& state);

 private:
  // A wrong candidate in first place would steer the search, and a time with a remark is too good to take on
  // trust.
  bool needs_hard_inputs(TaskState& state, const Candidate& candidate, const measure::Outcome& outcome) const;

  void record(TaskState& state, const Candidate& candidate, const measure::Outcome& outcome,
              double elapsed_seconds);

  measure::Runner& runner_;
  TrialStore& store_;
  measure::Budget& budget_;
  const SchedulerOptions& options_;
  TuneTotals& totals_;
  double hard_inputs_seconds_ = 0;
};

}  // namespace temper::tuner
