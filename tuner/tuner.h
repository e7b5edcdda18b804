// Spends one wall-clock budget on a set of problems: a survey of their defaults, a search, and the finals.
#pragma once

#include "measure/budget.h"
#include "measure/runner.h"
#include "tuner/search/search.h"
#include "tuner/store/trial_store.h"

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

struct TaskResult {
  enum class Kind : uint8_t {
    untuned,   // The budget never reached it.
    failed,    // It could not be set up, or no candidate passed.
    tuned,     // The finals decided.
    unproven,  // They didn't, so the baseline stands.
    kept,      // They didn't, so the incumbent stands.
  };

  Kind kind = Kind::untuned;
  std::optional<Ranking> ranking;
  std::optional<Ranking> remeasured;  // A kept winner's new times, if it raced and was not beaten.
  std::string failure;
  bool too_slow = false;          // It is untuned because one trial would not fit in the budget.
  bool is_finished = false;       // Its search ended before the budget did.
  bool incumbent_failed = false;  // It failed its check, so it must leave the table.
  std::optional<measure::Trial> failed_default;  // The plevel choice, if it failed.
  int64_t trials = 0;                            // With those of earlier runs.
  std::vector<measure::Trial> kept_trials;
  std::string remark;           // On the winner's time.
  bool was_under_load = false;  // Other programs disturbed many of the timings that it rests on.
  bool is_retimed = false;      // An earlier run's were disturbed, and the ranking has new ones.
  // The faster of the task's left-out default and the ranking's winner, with the former as its baseline.
  std::optional<Ranking> against_default;
  bool left_out_default_failed = false;
};

struct Progress {
  std::string_view phase;
  std::string_view label;
  int64_t trials = 0;  // Of this run.
  int64_t failed = 0;
  int64_t resumed = 0;
  int64_t races = 0;
  double thinking_seconds = 0;  // Spent in choosing candidates.
};

struct TuneOptions {
  std::string search = SearchOptions().name;
  uint64_t seed = 0;
  bool keeps_trials = false;  // In the results.
  std::function<void(const Progress&)> on_progress = [](const Progress&) {};
  std::function<void(const Task&, const measure::Trial&)> on_failure = [](const Task&,
                                                                          const measure::Trial&) {};
};

struct TuneResult {
  std::vector<TaskResult> tasks;
  Progress totals;
};

TuneResult tune(std::span<const Task> tasks, measure::Runner& runner, TrialStore& store,
                measure::Budget& budget, const TuneOptions& options);

}  // namespace temper::tuner
