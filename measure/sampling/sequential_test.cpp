#include "measure/sampling/sequential_test.h"

#include <algorithm>

namespace temper::measure {

Conclusion judge(const Interval& ratio, const Thresholds& thresholds) {
  const double margin = 1 + thresholds.margin;
  if (ratio.estimate > 1 + thresholds.change && ratio.low > margin) return Conclusion::slower;
  if (thresholds.is_gain(ratio.estimate) && ratio.high < 1 / margin) return Conclusion::faster;
  return ratio.high < 1 + thresholds.unchanged ? Conclusion::unchanged : Conclusion::inconclusive;
}

std::vector<Look> growing_looks(size_t count, double miss_chance) {
  std::vector<Look> looks(count);
  size_t samples = samples_needed(miss_chance / 2);
  for (size_t k = 1; k <= count; ++k, samples += (samples + 1) / 2)
    looks[k - 1] = {samples, 1.0 / static_cast<double>(k * (k + 1))};
  return looks;
}

std::vector<Look> equal_looks(std::span<const size_t> counts, size_t shares) {
  std::vector<Look> looks(counts.size());
  for (size_t i = 0; i < counts.size(); ++i) looks[i] = {counts[i], 1.0 / static_cast<double>(shares)};
  return looks;
}

const Look& SequentialTest::next_look() const {
  return *std::ranges::lower_bound(design_.looks.begin(), design_.looks.end() - 1, ratios_.size(), {},
                                   &Look::samples);
}

SequentialTest::Result SequentialTest::result() const {
  const size_t count = ratios_.size();
  const double alarm_tail = next_look().share * design_.false_alarm_chance;
  const double miss_tail = next_look().share * design_.miss_chance;
  // With too few samples for its level, an end of a signed-rank interval is only the furthest sample.
  const bool is_by_rank = design_.interval == IntervalKind::signed_rank;
  const auto reaches = [&](double tail) { return !is_by_rank || count >= samples_needed(tail); };
  const bool has_interval = count >= design_.looks.front().samples && reaches(miss_tail);
  if (count == 0 || (first_alarm_ && !has_interval))
    return {.ratio = first_alarm_, .has_interval = has_restarted()};

  const auto interval = is_by_rank ? geometric_interval : student_interval;
  const bool can_show_change = count >= design_.least_samples_for_a_change && reaches(alarm_tail);
  Interval ratio = interval(ratios_, alarm_tail);
  if (!can_show_change || !design_.thresholds.is_gain(ratio.estimate))
    ratio.high = interval(ratios_, miss_tail).high;

  Conclusion conclusion = has_interval ? judge(ratio, design_.thresholds) : Conclusion::inconclusive;
  if (!can_show_change && conclusion == Conclusion::slower) conclusion = Conclusion::inconclusive;
  if (!can_show_change && conclusion == Conclusion::faster) conclusion = Conclusion::unchanged;
  return {conclusion, ratio, has_interval};
}

void SequentialTest::add(double ratio) {
  ratios_.push_back(ratio);
  if (ratios_.size() != next_look().samples) return;
  const Result found = result();
  if (found.conclusion == Conclusion::slower && design_.confirms_slower && !first_alarm_) {
    first_alarm_ = found.ratio;
    ratios_.clear();
    return;
  }
  const bool may_be_faster = found.conclusion == Conclusion::unchanged &&
                             design_.thresholds.is_gain(found.ratio->estimate) &&
                             ratios_.size() < design_.most_samples_for_a_gain;
  is_finished_ = (found.conclusion != Conclusion::inconclusive && !may_be_faster) ||
                 ratios_.size() == design_.looks.back().samples;
}

}  // namespace temper::measure
