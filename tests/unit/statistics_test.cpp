// The intervals, the paired sampler, the sequential test and the finals' use of them, on made-up timings.
#include "measure/sampling/statistics.h"

#include <random>

#include "measure/sampling/sequential_test.h"
#include "tuner/finals/challenge.h"
#include "unit/support.h"

namespace temper::testing {
namespace {

// Tables of the signed-rank test give 3 as the two-sided 1% critical value for 10 samples. So the interval
// runs from the fourth smallest mean of two samples to the fourth largest.
TEST(Statistics, TheIntervalMatchesTheTables) {
  const std::vector<double> samples{0, 2, 6, 14, 30, 62, 126, 254, 510, 1022};
  const Interval interval = signed_rank_interval(samples);
  EXPECT_EQ(interval.low, (0 + 6) / 2);
  EXPECT_EQ(interval.high, (1022 + 126) / 2);
}

TEST(Statistics, FewSamplesGiveTheirRange) {
  const Interval interval = geometric_interval(std::vector<double>{1, 4, 2});
  EXPECT_DOUBLE_EQ(interval.estimate, 2);
  EXPECT_DOUBLE_EQ(interval.low, 1);
  EXPECT_DOUBLE_EQ(interval.high, 4);
  EXPECT_EQ(median({4, 1, 3, 2}), 2.5);
}

TEST(Statistics, TheIntervalMissesOnceInAHundredUnderWildNoise) {
  std::mt19937 random(1);
  std::cauchy_distribution<double> noise;
  int misses = 0;
  for (int run = 0; run < 3000; ++run) {
    std::vector<double> samples(20);
    for (double& sample : samples) sample = noise(random);
    const Interval interval = signed_rank_interval(samples);
    misses += interval.low > 0 || interval.high < 0 ? 1 : 0;
  }
  EXPECT_THAT(misses, AllOf(::testing::Gt(10), ::testing::Lt(50)));
}

TEST(Sampler, KeepsItsOrderOrMirrorsEachShuffle) {
  std::vector<size_t> seen;
  const auto time_slice = [&](size_t side) {
    seen.push_back(side);
    return static_cast<double>(seen.size());
  };
  EXPECT_EQ(time_rounds({{1, 0}}, time_slice, after_rounds(2)), (Timings{{2, 4}, {1, 3}}));

  // Here the machine slows steadily, and each side's two slices still add up to the same.
  std::mt19937_64 shuffler(1);
  seen.clear();
  for (const std::vector<double>& seconds :
       time_rounds({{0, 1, 2}, &shuffler}, time_slice, after_rounds(20))) {
    ASSERT_EQ(seconds.size(), 20);
    for (size_t round = 0; round < 20; round += 2)
      EXPECT_EQ(seconds[round] + seconds[round + 1], static_cast<double>(6 * round + 7));
  }
  EXPECT_FALSE(std::equal(seen.begin(), seen.end() - 6, seen.begin() + 6));
}

TEST(Sampler, DividesOnlyTimesOfTheSameRound) {
  const Samples samples = take_samples([] { return Timings{{1, 10, 100}, {2, 300, 200}}; }, after_samples(2));
  EXPECT_THAT(samples.ratios(1, 0), ElementsAre(2, 2));
  EXPECT_THAT(samples.seconds(1), ElementsAre(200, 200));
}

// Each look that is added is another chance to be wrong, unless the looks share one.
TEST(SequentialTest, SeldomCallsEqualSidesDifferentHoweverOftenItLooks) {
  std::mt19937_64 random(1);
  std::normal_distribution<double> noise(0, 0.02);
  const auto alarms_of_500 = [&](const std::vector<Look>& looks) {
    int alarms = 0;
    for (int run = 0; run < 500; ++run) {
      SequentialTest test({.interval = IntervalKind::student,
                           .looks = looks,
                           .thresholds = {.change = 0, .margin = 0, .unchanged = -1},
                           .false_alarm_chance = 0.02,
                           .miss_chance = 0.02});
      while (!test.is_finished()) test.add(std::exp(noise(random)));
      alarms += test.result().conclusion != Conclusion::inconclusive;
    }
    return alarms;
  };
  std::vector<size_t> counts;
  for (size_t count = 3; count < 60; count += 4) counts.push_back(count);
  // 2% each way is 20.
  EXPECT_LE(alarms_of_500(equal_looks(counts, counts.size())), 20);
  EXPECT_LE(alarms_of_500(growing_looks(6, 0.02)), 20);
  EXPECT_GE(alarms_of_500(equal_looks(counts, 1)), 60) << "with no correction";
}

struct ChallengeTally {
  int wins = 0;
  size_t samples = 0;
};

// In each sample, the challenger's speed-up is off by a relative `noise`.
ChallengeTally hold_challenges(int count, double speed_up, double noise) {
  std::mt19937_64 random(2);
  std::normal_distribution<double> luck(0, noise);
  ChallengeTally tally;
  for (int run = 0; run < count; ++run) {
    const Challenge challenge =
        hold_challenge([&] { return Timings{{speed_up * std::exp(luck(random))}, {1}}; },
                       [](size_t /*samples*/) { return true; });
    tally.wins += challenge.winner == 1;
    tally.samples += challenge.samples.size();
  }
  return tally;
}

TEST(Challenge, AnEqualCandidateSeldomWins) {
  EXPECT_LE(hold_challenges(500, 1, 0.02).wins, 1);
  // The worst case: right at the margin, and so noisy that all three looks are taken.
  EXPECT_LE(hold_challenges(1000, 1.01, 0.1).wins, 10);
}

TEST(Challenge, AGainOfThreePercentIsFoundInTheUsualTime) {
  const ChallengeTally quiet = hold_challenges(200, 1.03, 0.01);
  EXPECT_GE(quiet.wins, 198);
  EXPECT_LE(quiet.samples, 200 * 12);
  const ChallengeTally noisy = hold_challenges(200, 1.03, 0.02);
  EXPECT_GE(noisy.wins, 194);
  EXPECT_LE(noisy.samples, 200 * 22);
}

}  // namespace
}  // namespace temper::testing
