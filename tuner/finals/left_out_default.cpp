#include "tuner/finals/left_out_default.h"

#include "tuner/finals/challenge.h"

namespace temper::tuner {

Ranking race_left_out_default(const measure::Problem& problem, measure::Runner& runner, Timed fallback,
                              Timed challenger) {
  constexpr double hopeless = 2;  // No noise explains being this many times slower.
  if (challenger.seconds.estimate > hopeless * fallback.seconds.estimate) return {fallback, fallback};

  struct RaceFailed {};
  const auto take_sample = [&] {
    measure::Race race = runner.race(problem, std::array{fallback.candidate, challenger.candidate},
                                     {.rounds = 2, .fresh = true});
    if (!race.outcome.ok()) throw RaceFailed();
    return std::move(race.seconds);
  };
  try {
    const Challenge challenge = hold_challenge(take_sample, [](size_t /*samples*/) { return false; });
    fallback.seconds = challenge.seconds(0);
    challenger.seconds = challenge.seconds(1);
    return {challenge.winner == 1 ? challenger : fallback, fallback};
  } catch (const RaceFailed&) {
    return {fallback, fallback};
  }
}

}  // namespace temper::tuner
