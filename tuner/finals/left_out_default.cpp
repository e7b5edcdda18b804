#include "tuner/finals/left_out_default.h"

#include <array>

#include "measure/sampling/statistics.h"

namespace temper::tuner {

// The samples and the margin are those of the finals' first look.
Ranking race_left_out_default(const measure::Problem& problem, measure::Runner& runner, Timed fallback,
                              Timed challenger) {
  constexpr size_t samples = 10;
  constexpr double margin = 1.01;
  constexpr double hopeless = 2;  // No noise explains being this many times slower.
  if (challenger.seconds.estimate > hopeless * fallback.seconds.estimate) return {fallback, fallback};

  std::array<std::vector<double>, 2> seconds;
  std::vector<double> speed_ups;
  while (speed_ups.size() < samples) {
    const measure::Race race = runner.race(problem, std::array{fallback.candidate, challenger.candidate},
                                           {.rounds = 2, .fresh = true});
    if (!race.outcome.ok()) return {fallback, fallback};
    for (const size_t side : {0, 1}) seconds[side].push_back(measure::median(race.seconds[side]));
    speed_ups.push_back(measure::median(measure::ratios(race.seconds[0], race.seconds[1])));
    if (speed_ups.size() == samples / 2 && measure::geometric_interval(speed_ups).high < margin) break;
  }
  fallback.seconds = measure::geometric_interval(seconds[0]);
  challenger.seconds = measure::geometric_interval(seconds[1]);
  const bool wins = speed_ups.size() == samples && measure::geometric_interval(speed_ups).low > margin &&
                    challenger.seconds.estimate < fallback.seconds.estimate;
  return {wins ? challenger : fallback, fallback};
}

}  // namespace temper::tuner
