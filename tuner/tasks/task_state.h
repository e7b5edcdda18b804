// Tuning progress of one task: its search, its share of the time budget, and its result.
#pragma once

#include "tuner/finals/finals.h"
#include "tuner/tasks/scheduler.h"
#include "tuner/tasks/task_search.h"

namespace temper::tuner {

struct TaskState {
  const Task* task;
  std::string key;
  measure::Guess guess;
  // Null until the task is started: a suite may be far longer than the budget.
  std::unique_ptr<TaskSearch> search;
  std::optional<StoredFinals> stored;  // The latest finals that decided, in this run or an earlier one.
  std::optional<Ranking> undecided;    // From finals that ran out of time.
  std::string failure;
  bool has_raced = false;  // The finals that are stored are this run's.
  bool searching = true;
  bool too_slow = false;  // Its first trial did not fit in the budget.
  bool resumes = false;   // The store has trials of it that are to be used.

  bool trusts_store = true;  // False while trials from the store have yet to be compared with a new timing.
  bool drops_times = false;  // Some from the store were disturbed, and are being made again.
  bool finals_were_under_load = false;

  std::optional<measure::Outcome> left_out_outcome;  // Of the task's left-out default.
  std::optional<Ranking> against_default;
  std::optional<Candidate> challenged_default;  // The winner that `against_default` is about.

  // As they stood after its latest turn.
  double cached_gain = 0;
  FinalsCost cached_finals_cost;

  // These are measured once there are trials, and guessed until then.
  double call_seconds() const;

  double weight() const { return static_cast<double>(task->count) * call_seconds(); }

  // What one more trial may be expected to save in a run of the model, for each second that it takes.
  double gain_a_second() const;

  const measure::Trial* baseline() const {
    return search && failure.empty() ? search->baseline(Among::all) : nullptr;
  }

  measure::ReferenceTiming reference_timing() const;

  // Whether other programs disturbed many of its trials, or its finals.
  bool was_under_load() const;

  // Whether it is the plevel choice, or in the table's entry.
  bool runs_today(const Candidate& candidate) const;

  // Whether it has trials, or an entry in the table, that no finals have seen.
  bool needs_finals() const;

  // Whether its winner has yet to meet the task's left-out default.
  bool needs_default_race() const;

  // Whether an earlier conclusion still holds: its candidates compete in this run and have not failed in it,
  // and it was not a win over something slower than this run's baseline.
  bool can_stand(const Ranking& ranking) const;

  // The conclusion of an earlier run that stands until this run's finals decide otherwise.
  const Ranking* standing_ranking() const;

  TaskResult conclude() const;
};

}  // namespace temper::tuner
