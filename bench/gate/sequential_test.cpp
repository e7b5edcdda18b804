#include "bench/gate/sequential_test.h"

#include <cmath>

#include "measure/sampling/statistics.h"

namespace temper::gate {
namespace {

// The last has 200 times the samples of the first, and an interval's cost grows with their square.
constexpr int most_looks = 14;

// No regression is at stake in telling faster from unchanged, so that gets only this many.
constexpr int most_looks_for_a_gain = 5;

}  // namespace

SequentialTest::SequentialTest(double threshold, int64_t suite_size, double first_ratio)
    : threshold_(threshold),
      alarm_chance_(false_alarm_chance / static_cast<double>(suite_size)),
      least_ratio_(first_ratio) {
  start();
}

// A claim of a gain is held to the suite's level too, since it has as many chances to be false.
Interval SequentialTest::interval() const {
  Interval ratio = measure::geometric_interval(ratios_, share() * alarm_chance_);
  if (!is_gain(ratio.estimate, threshold_))
    ratio.high = measure::geometric_interval(ratios_, share() * miss_chance).high;
  return ratio;
}

// With too few samples for its level, an end of the interval is only the furthest sample.
Verdict SequentialTest::verdict_on(const Interval& ratio) const {
  const Verdict verdict = judge(ratio, threshold_);
  if (ratios_.size() >= measure::samples_needed(share() * alarm_chance_)) return verdict;
  return verdict == Verdict::faster || verdict == Verdict::unchanged ? Verdict::unchanged
                                                                     : Verdict::inconclusive;
}

// 4 times as slow will do with no sample, twice with one, and 13% with ten.
bool SequentialTest::has_suspicion() const {
  const double gross = std::pow(4, 1 / static_cast<double>(samples_ + 1));
  return suspicion_ || least_ratio_ > gross * (1 + threshold_);
}

void SequentialTest::start() {
  ratios_.clear();
  look_ = 1;
  look_at_ = measure::samples_needed(share() * miss_chance);
}

void SequentialTest::add(double ratio) {
  least_ratio_ = samples_++ == 0 ? ratio : std::min(least_ratio_, ratio);
  ratios_.push_back(ratio);
  if (ratios_.size() < look_at_) return;

  const Interval found = interval();
  const Verdict verdict = verdict_on(found);
  if (verdict == Verdict::slower && !suspicion_) {
    suspicion_ = found;
    return start();
  }
  const bool may_be_faster = verdict == Verdict::unchanged && is_gain(found.estimate, threshold_);
  const bool is_open = verdict == Verdict::inconclusive || (may_be_faster && look_ < most_looks_for_a_gain);
  is_over_ = !is_open || look_ == most_looks;
  if (is_over_) return;
  ++look_;
  look_at_ += (look_at_ + 1) / 2;
}

void SequentialTest::conclude(Finding& finding) const {
  finding.samples = samples_;
  const bool has_enough = ratios_.size() >= measure::samples_needed(share() * miss_chance);
  finding.ratio = ratios_.empty() || (suspicion_ && !has_enough) ? suspicion_ : interval();
  finding.has_interval = has_enough || suspicion_;
  finding.verdict = has_enough ? verdict_on(*finding.ratio) : Verdict::inconclusive;
  const bool is_unconfirmed = finding.verdict == Verdict::slower && !suspicion_;
  if (is_unconfirmed || finding.verdict == Verdict::inconclusive) {
    finding.leave_open(reason_for_doubt(is_over_), is_unconfirmed || has_suspicion());
  } else if (suspicion_ && finding.verdict != Verdict::slower) {
    finding.note = "it looked slower at first, but not on fresh workers";
  } else if (finding.verdict == Verdict::unchanged && is_gain(finding.ratio->estimate, threshold_)) {
    finding.note = "it may be faster";
  }
}

}  // namespace temper::gate
