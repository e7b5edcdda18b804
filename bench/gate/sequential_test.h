// Decides one benchmark from as few samples of short turns as it can, while holding the chance of a false
// alarm.
//
// Looking at an interval after every sample would find a bad one sooner or later. So it looks only at counts
// that grow by half, and look k gets 1 / (k (k + 1)) of each chance of error, which sums to 1.
// A benchmark that looks slower starts again from nothing, and is slower only if those samples say so too.
#pragma once

#include "bench/gate/findings.h"

namespace temper::gate {

class SequentialTest {
 public:
  // `first_ratio` is of a single unpaired timing of each side.
  SequentialTest(double threshold, int64_t suite_size, double first_ratio);

  bool wants_more() const { return !is_over_; }

  // It has been slower once, or has been so much slower every time that noise is no likely cause. A gross
  // slowdown can use up the budget before there are samples enough for an interval.
  bool has_suspicion() const;

  // The new time over the base's, from a pair of workers that has given this test no other sample.
  void add(double ratio);

  // Fills in the verdict, with a last look if it still wants more.
  void conclude(Finding& finding) const;

 private:
  double share() const { return 1.0 / (look_ * (look_ + 1)); }
  Interval interval() const;
  Verdict verdict_on(const Interval& ratio) const;
  void start();

  double threshold_;
  double alarm_chance_;
  std::vector<double> ratios_;
  int look_ = 1;
  size_t look_at_ = 0;
  bool is_over_ = false;
  std::optional<Interval> suspicion_;
  int64_t samples_ = 0;
  double least_ratio_;
};

}  // namespace temper::gate
