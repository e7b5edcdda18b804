#include "tuner/disturbance.h"

#include <algorithm>

namespace temper {

std::vector<Trial> undisturbed_trials(std::span<const Trial> trials) {
  const auto was_under_load = [&](size_t i) { return i < trials.size() && trials[i].outcome.was_under_load; };
  std::vector<Trial> kept;
  for (size_t i = 0; i < trials.size(); ++i) {
    const bool is_suspect = was_under_load(i) || trials[i].outcome.status == Status::timed_out;
    const bool has_company = was_under_load(i - 1) || was_under_load(i + 1);
    if (!is_suspect || !has_company) kept.push_back(trials[i]);
  }
  return kept;
}

bool was_slowed_throughout(const Trial& baseline, const std::optional<StoredFinals>& finals,
                           double seconds_now) {
  constexpr double usual_drift = 1.6;  // Of a quiet virtual machine, from one minute to the next.
  double seconds_then = baseline.outcome.seconds;
  if (finals && finals->ranking.baseline.candidate == baseline.candidate)
    seconds_then = std::min(seconds_then, finals->ranking.baseline.seconds.estimate);
  return seconds_then > usual_drift * seconds_now;
}

}  // namespace temper
