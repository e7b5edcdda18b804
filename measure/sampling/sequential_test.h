// The sequential test, which decides from as few samples as it can whether one side is slower than another.
// The tuner's finals and the gate each give it a design of their own.
//
// Whoever looks at a confidence interval after every sample will see a misleading one sooner or later. So the
// test looks only at counts that are fixed in advance, and each look gets a share of the chance of error. The
// shares sum to at most 1, so that chance holds for all the looks together.
#pragma once

#include <optional>

#include "measure/sampling/statistics.h"

namespace temper::measure {

// About a ratio of two times: `slower` is above 1.
enum class Conclusion : uint8_t { slower, inconclusive, faster, unchanged };

// 0.03 is 3%.
struct Thresholds {
  double change;     // Slower or faster needs an estimate beyond this,
  double margin;     // and an interval that lies wholly beyond this.
  double unchanged;  // Otherwise it is unchanged if the interval lies wholly below this.

  bool is_gain(double ratio) const { return ratio * (1 + change) < 1; }
};

Conclusion judge(const Interval& ratio, const Thresholds& thresholds);

struct Look {
  size_t samples;
  double share;  // Of each chance of error.
};

// For a test that may go on for long. Each look has half as many samples again as the one before, and the
// k-th gets 1 / (k (k + 1)). The first comes as early as a signed-rank interval can reach its level.
std::vector<Look> growing_looks(size_t count, double miss_chance);

// For a short test: looks at those counts, each with one of that many equal shares.
std::vector<Look> equal_looks(std::span<const size_t> counts, size_t shares);

enum class IntervalKind : uint8_t { signed_rank, student };

struct TestDesign {
  IntervalKind interval = IntervalKind::signed_rank;
  std::vector<Look> looks;
  Thresholds thresholds;
  double false_alarm_chance;  // That the interval's low end is too high, or that a claimed gain is false.
  double miss_chance;         // That its high end is too low.
  size_t least_samples_for_a_change = 0;
  size_t most_samples_for_a_gain = 0;  // Until then, what is unchanged but may be faster is sampled further.
  bool confirms_slower = false;  // What looks slower starts again with no samples, and must do so twice.
};

class SequentialTest {
 public:
  explicit SequentialTest(TestDesign design) : design_(std::move(design)) {}

  // Each ratio must come from processes that have given this test no other.
  void add(double ratio);

  // Whether the latest look has decided, or was the last.
  bool is_finished() const { return is_finished_; }

  struct Result {
    Conclusion conclusion = Conclusion::inconclusive;
    std::optional<Interval> ratio;
    bool has_interval = false;  // Otherwise the samples are too few, and only the estimate means anything.
  };

  // Between two looks this takes the later one early, which is for a test that has to stop there.
  Result result() const;

  // Whether it has looked slower once, and has started again to confirm that.
  bool has_restarted() const { return first_alarm_.has_value(); }

 private:
  const Look& next_look() const;

  TestDesign design_;
  std::vector<double> ratios_;
  std::optional<Interval> first_alarm_;
  bool is_finished_ = false;
};

}  // namespace temper::measure
