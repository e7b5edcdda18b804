#include "tuner/tasks/disturbance.h"

#include <algorithm>
#include <ranges>

namespace temper::tuner {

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

}  // namespace temper::tuner
