#include "tuner/tasks/task_starter.h"

#include <algorithm>

#include <ranges>
#include "measure/sampling/statistics.h"

namespace temper::tuner {
namespace {

// Leaves out the trials that load may have slowed or timed out. One among quiet neighbours stays, since even
// an idle machine disturbs a timing now and then.
std::vector<measure::Trial> undisturbed_trials(std::span<const measure::Trial> trials) {
  constexpr size_t reach = 10;
  const auto was_under_load = [&](size_t i) { return trials[i].outcome.was_under_load; };
  std::vector<measure::Trial> kept;
  for (size_t i = 0; i < trials.size(); ++i) {
    const bool is_suspect = was_under_load(i) || trials[i].outcome.status == measure::Status::timed_out;
    const auto near = std::views::iota(std::max(i, reach) - reach, std::min(i + reach + 1, trials.size()));
    const auto disturbed = std::ranges::count_if(near, was_under_load);
    if (!is_suspect || !measure::is_much_load(disturbed, std::ssize(near))) kept.push_back(trials[i]);
  }
  return kept;
}

// Whether the baseline is now so much faster than it was that no time of that run can be believed. This finds
// load that Linux does not see, such as another virtual machine's.
bool was_slowed_throughout(const measure::Trial& baseline, const std::optional<StoredFinals>& finals,
                           double seconds_now) {
  // A virtual machine drifts by this much from one minute to the next, and a short call from one process to
  // the next.
  constexpr double usual_drift = 2;
  constexpr double usual_noise_seconds = 1e-7;
  double seconds_then = baseline.outcome.seconds;
  if (finals && finals->ranking.baseline.candidate == baseline.candidate)
    seconds_then = std::min(seconds_then, finals->ranking.baseline.seconds.estimate);
  return seconds_then > usual_drift * seconds_now + usual_noise_seconds;
}

}  // namespace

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
    store_.mark_under_load(state.key);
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
