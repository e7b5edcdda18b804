// Decides one benchmark from its normal-length runs alone.
//
// A pair of those takes seconds, and a rank test would need a dozen pairs to call anything slower. Each is
// already a mean over many iterations, so this uses Student's interval, at a few counts fixed in advance.
#pragma once

#include "bench/gate/findings.h"

namespace temper::gate {

class MeanTest {
 public:
  MeanTest(double threshold, int64_t suite_size);

  // The new side's mean time over the base's, from a pair of workers that has given this test no other.
  void add(double ratio);

  int64_t count() const { return std::ssize(logarithms_); }
  bool wants_more() const { return !is_over_; }
  bool is_decided() const { return is_over_ && verdict() != Verdict::inconclusive; }

  // The median of the ratios' logarithms, and its standard error, which is 0 for fewer than three.
  double centre() const;
  double centre_error() const;

  // Every run so far was slower, by more than noise is likely to cause.
  bool has_suspicion() const;

  // Fills in the verdict, with a last look if it still wants more. It must have had a ratio.
  void conclude(Finding& finding) const;
  std::string why_undecided() const;

 private:
  double deviation() const;
  Interval interval() const;
  Verdict verdict() const;

  double threshold_;
  double alarm_chance_;
  std::vector<double> logarithms_;
  bool is_over_ = false;
};

}  // namespace temper::gate
