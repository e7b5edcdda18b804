// The finals, which pick a task's winner from the noisy timings of its search.
//
// The fastest single timing of many is mostly the luckiest. So the leaders race in interleaved rounds, and
// the slower half is dropped after each stage. The survivor has still been picked for looking fast, so it
// replaces the table's entry, or else the default, only if it also wins the challenge in challenge.h.
#pragma once

#include "measure/runner.h"
#include "tuner/tasks/task_search.h"

namespace temper::tuner {

struct FinalsSetting {
  const measure::Problem& problem;
  TaskSearch& search;
  measure::Runner& runner;
  std::optional<Ranking> incumbent;  // Its winners stay unless something is measurably faster.
  // What is left of this problem's share of the time. It decides how wide the race is and when sampling
  // stops; only the runner's deadline cuts a request short.
  std::function<double()> allowance;
  // Records a candidate that passed its trial but failed here.
  std::function<void(const Candidate&, const measure::Outcome&)> disqualify;
};

struct Finals {
  Ranking ranking;
  bool decided = true;  // False if the challenger was neither confirmed nor ruled out.
  bool was_under_load = false;
};

// Nothing if no candidate is left standing. Throws OutOfTime.
std::optional<Finals> run_finals(const FinalsSetting& setting);

// The baseline as the winner, on the strength of its one trial.
Ranking unraced_ranking(const TaskSearch& search, const measure::Trial& baseline);

// Guesses at the time that the finals take: the least that can confirm a win, and all that they could use.
struct FinalsCost {
  double least = 0;
  double most = 0;
};

FinalsCost finals_cost(const measure::Problem& problem, const TaskSearch& search);

}  // namespace temper::tuner
