#include "tuner/finals/challenge.h"

#include <algorithm>

#include "measure/sampling/sequential_test.h"

namespace temper::tuner {
namespace {

constexpr double least_win = 0.01;

// The ratio is the defender's time over the challenger's, so the challenger wins if that is `slower`. A
// speed-up that is surely under 3% is not worth more samples.
measure::TestDesign design_for_a_challenge() {
  return {.looks = measure::equal_looks(challenge_looks, challenge_looks.size()),
          .thresholds = {.change = least_win, .margin = least_win, .unchanged = 0.03},
          .false_alarm_chance = 0.01,
          .miss_chance = 0.015};
}

// If the first of two beats the defender, the second must be measurably faster than it.
size_t leading_challenger(const measure::Samples& samples) {
  if (samples.timings.front().size() == 2) return 1;
  const bool first_wins = measure::geometric_interval(samples.ratios(0, 1)).low > 1 + least_win;
  const Interval lead = measure::geometric_interval(samples.ratios(1, 2));
  return (first_wins ? lead.low > 1 + least_win : lead.estimate > 1) ? 2 : 1;
}

}  // namespace

// Dividing by the paired speed-up keeps the machine's drift out of the ratio of any two times.
Interval Challenge::seconds(size_t side) const {
  const std::vector<double> defender = samples.seconds(0);
  const std::vector<double> speed_ups = samples.ratios(0, side);
  const Interval own = measure::geometric_interval(measure::ratios(defender, speed_ups));
  const double shift = measure::geometric_interval(defender).estimate /
                       measure::geometric_interval(speed_ups).estimate / own.estimate;
  return {own.estimate * shift, own.low * shift, own.high * shift};
}

Challenge hold_challenge(FunctionRef<measure::Timings()> take_sample, FunctionRef<bool(size_t)> can_afford) {
  Challenge challenge;
  challenge.samples = measure::take_samples(take_sample, [&](const measure::Samples& samples) {
    // Half of the first look can't prove a win, but it can show that none is coming.
    const bool is_halfway = samples.size() == challenge_looks.front() / 2;
    if (!is_halfway && std::ranges::count(challenge_looks, samples.size()) == 0) return false;
    const size_t challenger = leading_challenger(samples);
    const std::vector<double> speed_ups = samples.ratios(0, challenger);
    if (is_halfway) return std::ranges::max(speed_ups) < 1 + least_win;

    // The lead can change hands between looks, so the test is given the leader's samples from the start.
    measure::SequentialTest test(design_for_a_challenge());
    for (const double speed_up : speed_ups) test.add(speed_up);
    const measure::SequentialTest::Result result = test.result();
    challenge.winner = result.conclusion == measure::Conclusion::slower ? challenger : 0;
    challenge.is_decided =
        result.conclusion != measure::Conclusion::inconclusive || result.ratio->estimate < 1 + least_win;
    return test.is_finished() || !can_afford(samples.size());
  });
  return challenge;
}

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
