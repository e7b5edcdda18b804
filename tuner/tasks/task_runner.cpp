#include "tuner/tasks/task_runner.h"

#include "tuner/finals/challenge.h"

namespace temper::tuner {
namespace {

// Once hard inputs have taken this share of the budget, a user's candidate gets them only if it is the
// fastest.
constexpr double hard_inputs_share = 0.1;

}  // namespace

void TaskRunner::try_left_out_default(TaskState& state) {
  if (!state.task->left_out_default || state.left_out_outcome) return;
  Timed fallback = *state.task->left_out_default;
  const measure::Outcome outcome = runner_.measure(*state.task->problem, fallback.candidate, {.patience = 2});
  if (outcome.detail == measure::killed_from_outside) throw measure::SetUpFailed(outcome.detail);
  state.left_out_outcome = outcome;
  fallback.seconds = {outcome.seconds, outcome.seconds, outcome.seconds};
  if (outcome.ok()) state.against_default = {fallback, fallback};
}

void TaskRunner::try_candidate(TaskState& state, const Candidate& candidate) {
  const measure::Problem& problem = *state.task->problem;
  const double start = budget_.elapsed();
  measure::Outcome outcome = runner_.measure(problem, candidate,
                                             {.hopeless_seconds = 2 * state.search->best_seconds(),
                                              .prunes = !state.search->is_surveying(),
                                              .reference_timing = state.reference_timing()});
  // If a stall of the machine put the plevel choice out, something slower than it could reach the table.
  if (outcome.status == measure::Status::timed_out && candidate == state.search->plevel_choice()) {
    outcome = runner_.measure(problem, candidate, {.patience = 2});
  }
  if (outcome.ok() && needs_hard_inputs(state, candidate, outcome)) {
    const double check_start = budget_.elapsed();
    if (const measure::Outcome hard = runner_.measure(problem, candidate, measure::check_fully); !hard.ok())
      outcome = hard;
    hard_inputs_seconds_ += budget_.elapsed() - check_start;
  }
  record(state, candidate, outcome, budget_.elapsed() - start);
}

void TaskRunner::hold_finals(TaskState& state, double end) {
  const Ranking* standing = state.standing_ranking();
  const std::optional<Finals> finals = run_finals(
      {.problem = *state.task->problem,
       .search = *state.search,
       .runner = runner_,
       .incumbent = standing != nullptr ? std::optional(*standing) : std::nullopt,
       .allowance = [&] { return std::min(end - budget_.elapsed(), budget_.left()); },
       .disqualify = [&](const Candidate& candidate,
                         const measure::Outcome& outcome) { record(state, candidate, outcome, 0); }});
  ++totals_.races;
  if (!finals) return;
  state.finals_were_under_load = finals->was_under_load;
  if (!finals->decided) {
    state.undecided = finals->ranking;
    return;
  }
  state.stored = {state.search->fingerprint(), finals->ranking};
  state.has_raced = true;
  StoredFinals stored = *state.stored;
  if (finals->was_under_load) stored.fingerprint += under_load_suffix;
  store_.add(state.key, stored);
}

void TaskRunner::hold_default_race(TaskState& state) {
  try_left_out_default(state);
  if (!state.needs_default_race()) return;
  const Timed winner = state.conclude().ranking->winner;
  state.against_default =
      race_left_out_default(*state.task->problem, runner_, state.against_default->baseline, winner);
  state.challenged_default = winner.candidate;
  ++totals_.races;
}

bool TaskRunner::needs_hard_inputs(TaskState& state, const Candidate& candidate,
                                   const measure::Outcome& outcome) const {
  if (!outcome.detail.empty()) return true;
  return state.task->problem->is_users_code(candidate) &&
         (state.search->is_surveying() || outcome.score() < state.search->best_seconds() ||
          hard_inputs_seconds_ < hard_inputs_share * budget_.total());
}

void TaskRunner::record(TaskState& state, const Candidate& candidate, const measure::Outcome& outcome,
                        double elapsed_seconds) {
  // Others may have been too greedy, but what runs today must not leave the table for the machine's fault.
  if (outcome.detail == measure::killed_from_outside && state.runs_today(candidate))
    throw measure::SetUpFailed(outcome.detail);
  const measure::Trial trial{candidate, state.search->variant_of(candidate).version, outcome,
                             elapsed_seconds};
  store_.add(state.key, trial, options_.seed);
  state.search->record(trial);
  ++totals_.trials;
  if (!outcome.ok() && outcome.status != measure::Status::pruned) {
    ++totals_.failed_trials;
    options_.on_failure(*state.task, trial);
  }
}

}  // namespace temper::tuner
