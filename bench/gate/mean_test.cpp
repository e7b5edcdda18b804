#include "bench/gate/mean_test.h"

#include <fmt/core.h>

#include <algorithm>
#include <boost/math/distributions/students_t.hpp>
#include <cmath>
#include <numeric>

#include "measure/sampling/statistics.h"

namespace temper::gate {
namespace {

// The counts at which it looks. They, and a last look when the budget ends, share each chance of error.
constexpr std::array<int64_t, 7> run_looks{3, 5, 7, 10, 14, 19, 25};
constexpr double share_of_a_look = 1.0 / (run_looks.size() + 1);

// A run's length can fall either of two ways, and its mean with it. Two equal programs then give the same
// wrong ratio up to one time in four, so a few runs that agree closely are not yet a change.
constexpr int64_t least_runs_for_a_change = 5;

// No regression is at stake in telling faster from unchanged, so that gets only this many.
constexpr int64_t most_runs_for_a_gain = 10;

double mean_of(const std::vector<double>& values) {
  return std::reduce(values.begin(), values.end()) / static_cast<double>(values.size());
}

}  // namespace

MeanTest::MeanTest(double threshold, int64_t suite_size)
    : threshold_(threshold), alarm_chance_(false_alarm_chance / static_cast<double>(suite_size)) {}

double MeanTest::centre() const { return measure::median(logarithms_); }

double MeanTest::centre_error() const {
  if (count() < run_looks.front()) return 0;
  const double middle = centre();
  std::vector<double> distances = logarithms_;
  for (double& distance : distances) distance = std::abs(distance - middle);
  // For normal noise, the deviation is 1.48 median distances, and a median is 1.25 times as unsure as a mean.
  return 1.48 * 1.25 * measure::median(distances) / std::sqrt(count());
}

double MeanTest::deviation() const {
  const double mean = mean_of(logarithms_);
  double squares = 0;
  for (const double logarithm : logarithms_) squares += std::pow(logarithm - mean, 2);
  return std::sqrt(squares / static_cast<double>(std::max<int64_t>(count() - 1, 1)));
}

Interval MeanTest::interval() const {
  const double mean = mean_of(logarithms_);
  const auto reach = [&](double chance) {
    if (count() < run_looks.front()) return 0.0;
    const boost::math::students_t student(static_cast<double>(count() - 1));
    return deviation() / std::sqrt(count()) * quantile(complement(student, share_of_a_look * chance));
  };
  const bool may_be_faster = is_gain(std::exp(mean), threshold_) && count() >= least_runs_for_a_change;
  return {std::exp(mean), std::exp(mean - reach(alarm_chance_)),
          std::exp(mean + reach(may_be_faster ? alarm_chance_ : miss_chance))};
}

Verdict MeanTest::verdict() const {
  if (count() < run_looks.front()) return Verdict::inconclusive;
  const Verdict found = judge(interval(), threshold_);
  if (count() >= least_runs_for_a_change) return found;
  return found == Verdict::faster || found == Verdict::unchanged ? Verdict::unchanged : Verdict::inconclusive;
}

void MeanTest::add(double ratio) {
  logarithms_.push_back(std::log(ratio));
  if (std::ranges::count(run_looks, count()) == 0) return;
  const Verdict found = verdict();
  const bool may_be_faster = found == Verdict::unchanged && is_gain(interval().estimate, threshold_) &&
                             count() < most_runs_for_a_gain;
  is_over_ = (found != Verdict::inconclusive && !may_be_faster) || count() == run_looks.back();
}

// Past the threshold by 25% with one run, 6% with four.
bool MeanTest::has_suspicion() const {
  return count() > 0 && std::ranges::min(logarithms_) > std::log(1 + threshold_) + std::log(1.25) / count();
}

std::string MeanTest::why_undecided() const {
  if (count() < least_runs_for_a_change || deviation() <= std::log(1 + threshold_))
    return reason_for_doubt(is_over_);
  const auto [least, most] = std::ranges::minmax(logarithms_);
  return fmt::format("its cost has no steady mean: normal-length runs gave ratios from {:.2f} to {:.2f}{}",
                     std::exp(least), std::exp(most), is_over_ ? "" : ", and then the budget ended");
}

void MeanTest::conclude(Finding& finding) const {
  finding.samples = count();
  finding.ratio = interval();
  finding.has_interval = count() >= run_looks.front();
  finding.verdict = verdict();
  finding.note = "from normal-length runs alone";
}

}  // namespace temper::gate
