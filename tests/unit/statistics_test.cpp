#include "measure/sampling/statistics.h"

#include <random>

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

}  // namespace
}  // namespace temper::testing
