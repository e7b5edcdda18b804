#include "tuner/tasks/task_state.h"

#include <algorithm>

namespace temper::tuner {
namespace {

bool has_failed(const TaskSearch& search, const Candidate& candidate) {
  const measure::Trial* trial = search.find(candidate);
  return trial != nullptr && !trial->outcome.ok();
}

bool has_failed(const TaskSearch& search, const Ranking& ranking) {
  return has_failed(search, ranking.winner.candidate) ||
         (ranking.own && has_failed(search, ranking.own->candidate));
}

}  // namespace

double TaskState::call_seconds() const {
  if (search && std::isfinite(search->best_seconds())) return search->best_seconds();
  return guess.call_seconds;
}

double TaskState::gain_a_second() const {
  return weight() * (search && !search->trials().empty()
                         ? search->gain_a_second()
                         : 1 / (guess.trial_seconds + measure::slice_seconds));
}

// It is the baseline, unless timing that again would take too much from the trials.
measure::ReferenceTiming TaskState::reference_timing() const {
  const measure::Trial* trial = baseline();
  if (trial == nullptr || trial->outcome.seconds > std::clamp(3 * call_seconds(), measure::slice_seconds,
                                                              50 * measure::slice_seconds))
    return {};
  return {trial->candidate, trial->outcome.score()};
}

bool TaskState::was_under_load() const {
  const auto disturbed = std::ranges::count_if(
      search->trials(), [](const measure::Trial& trial) { return trial.outcome.was_under_load; });
  return finals_were_under_load || measure::is_much_load(disturbed, std::ssize(search->trials()));
}

bool TaskState::runs_today(const Candidate& candidate) const {
  const std::optional<Ranking>& entry = task->incumbent;
  return candidate == search->plevel_choice() ||
         (entry &&
          (candidate == entry->winner.candidate || (entry->own && candidate == entry->own->candidate)));
}

bool TaskState::needs_finals() const {
  if (baseline() == nullptr) return false;
  if (!stored || stored->fingerprint != search->fingerprint() || !can_stand(stored->ranking)) return true;
  return standing_ranking()->winner.candidate != stored->ranking.winner.candidate;
}

bool TaskState::needs_default_race() const {
  if (!task->left_out_default || baseline() == nullptr || (left_out_outcome && !left_out_outcome->ok()))
    return false;
  const std::optional<Ranking> ranking = conclude().ranking;
  return ranking && ranking->winner.candidate != challenged_default;
}

bool TaskState::can_stand(const Ranking& ranking) const {
  const measure::Trial* to_beat = baseline();
  if (to_beat == nullptr || !search->admits(ranking.winner.candidate) || has_failed(*search, ranking))
    return false;
  const measure::Trial* winner = search->find(ranking.winner.candidate);
  return ranking.baseline.candidate == to_beat->candidate ||
         (winner != nullptr && winner->outcome.score() <= to_beat->outcome.score());
}

// An earlier run's win in the store, as one that was killed leaves, has beaten the default but no other
// entry.
const Ranking* TaskState::standing_ranking() const {
  const Ranking* in_table = task->incumbent && can_stand(*task->incumbent) ? &*task->incumbent : nullptr;
  if (!stored || !can_stand(stored->ranking)) return in_table;
  if (in_table == nullptr || has_raced) return &stored->ranking;
  const auto& [winner, beaten, own] = stored->ranking;
  return in_table->winner.candidate == beaten.candidate && winner.candidate != beaten.candidate
             ? &stored->ranking
             : in_table;
}

TaskResult TaskState::conclude() const {
  const Cost cost = task->problem->cost();
  TaskResult result{{.name = task->label,
                     .workload = key,
                     .count = task->count,
                     .flops = cost.flops,
                     .bytes = cost.bytes,
                     .is_finished = !searching && failure.empty() && baseline() != nullptr,
                     .too_slow = too_slow,
                     .error = failure}};
  result.against_default = against_default;
  result.left_out_default_failed = left_out_outcome && !left_out_outcome->ok();
  if (search) {
    result.trials = std::ssize(search->trials());
    result.was_under_load = was_under_load();
    result.is_retimed = drops_times && (has_raced || undecided);
    result.incumbent_failed = task->incumbent && has_failed(*search, *task->incumbent);
    if (against_default && has_failed(*search, *against_default))
      result.against_default->winner = against_default->baseline;
    if (const Candidate choice = search->plevel_choice(); has_failed(*search, choice)) {
      result.default_impl = choice.impl;
      result.default_error = search->find(choice)->outcome.text();
    }
    if (failure.empty() && !search->has_unmeasured_variant() && !std::isfinite(search->best_seconds())) {
      result.error = fmt::format("none of its {} passed", counted(result.trials, "candidate"));
    }
  }

  result.reached_trial_limit = static_cast<double>(result.trials) >= task->most_trials;
  result.keeps_entry = task->incumbent && !result.incumbent_failed;

  const measure::Trial* fallback = baseline();
  if (!result.error.empty()) {
    result.status = TuneStatus::failed;
  } else if (fallback != nullptr && stored && !needs_finals()) {
    const bool is_default = stored->ranking.winner.candidate == fallback->candidate;
    result.status = is_default && search->has_unmeasured_variant() ? TuneStatus::unproven : TuneStatus::tuned;
    result.ranking = stored->ranking;
  } else if (const Ranking* standing = standing_ranking(); standing != nullptr) {
    result.status = stored && standing == &stored->ranking ? TuneStatus::tuned : TuneStatus::kept;
    result.ranking = *standing;
    if (undecided && undecided->winner.candidate == standing->winner.candidate) result.remeasured = undecided;
    if (result.remeasured && result.is_retimed) result.ranking = result.remeasured;
  } else if (fallback != nullptr) {
    result.status = TuneStatus::unproven;
    result.ranking = undecided && can_stand(*undecided) ? *undecided : unraced_ranking(*search, *fallback);
  }

  // A run that was narrowed to leave out the entry's winner does not replace it with something slower.
  const std::optional<Ranking>& entry = task->incumbent;
  if (result.ranking && entry && task->incumbent_is_left_out && !result.incumbent_failed &&
      entry->winner.seconds.estimate < result.ranking->winner.seconds.estimate) {
    result.status = TuneStatus::kept;
    result.ranking = entry;
  }
  if (const measure::Trial* winner =
          result.ranking ? search->find(result.ranking->winner.candidate) : nullptr)
    result.remark = winner->outcome.detail;
  return result;
}

}  // namespace temper::tuner
