#include "tuner/tasks/task_starter.h"

#include <algorithm>

#include "measure/sampling/statistics.h"
#include "tuner/tasks/disturbance.h"

namespace temper::tuner {

void TaskStarter::start(TaskState& state, double most_review_seconds) {
  related_trials_.note(state.key);
  if (state.resumes) state.stored = store_.latest_finals(state.key);
  state.finals_were_under_load = state.stored && state.stored->fingerprint.ends_with(under_load_suffix);
  start_search(state, state.resumes ? store_.trials(state.key) : std::vector<measure::Trial>());
  const measure::Trial* baseline = state.baseline();
  state.trusts_store = baseline == nullptr || baseline->elapsed_seconds > most_review_seconds;
}

void TaskStarter::review_stored_trials(TaskState& state, measure::Runner& runner) {
  state.trusts_store = true;
  const measure::Trial baseline = *state.baseline();
  const measure::Race now =
      runner.race(*state.task->problem, {&baseline.candidate, 1},
                  {.rounds = baseline.outcome.seconds > 10 * measure::slice_seconds ? 1 : 3});
  if (!now.outcome.ok() || now.outcome.was_under_load) return;
  const std::vector<measure::Trial> stored = store_.trials(state.key);
  std::vector<measure::Trial> kept = undisturbed_trials(stored);
  // All scores are on the baseline's scale, so they go with it.
  if (was_slowed_throughout(baseline, state.stored, measure::median(now.seconds.front())) ||
      std::ranges::count(kept, baseline.candidate, &measure::Trial::candidate) == 0) {
    store_.mark_under_load(state.key, under_load_suffix);
    state.finals_were_under_load = true;
    kept = stored;
    std::erase_if(kept, [](const measure::Trial& trial) {
      return trial.outcome.ok() || trial.outcome.status == measure::Status::timed_out;
    });
  }
  state.drops_times = std::exchange(state.finals_were_under_load, false);
  if (state.drops_times) state.stored.reset();
  if (kept.size() < stored.size()) start_search(state, kept);
}

void TaskStarter::start_search(TaskState& state, std::span<const measure::Trial> earlier_trials) {
  if (state.search) totals_.resumed_trials -= std::ssize(state.search->trials());
  state.search =
      std::make_unique<TaskSearch>(state.task->problem->variants(), [&](const measure::Variant& variant) {
        return SearchOptions{options_.search, options_.seed, [this, &state, impl = variant.name] {
                               return related_trials_.records(state.key, impl);
                             }};
      });
  for (const measure::Trial& trial : earlier_trials) state.search->record(trial);
  totals_.resumed_trials += std::ssize(state.search->trials());
  if (const auto& incumbent = state.task->incumbent) {
    state.search->try_early(incumbent->winner.candidate);
    if (incumbent->own) state.search->try_early(incumbent->own->candidate);
  }
  if (state.task->suggestion) state.search->try_early(*state.task->suggestion);
}

}  // namespace temper::tuner
