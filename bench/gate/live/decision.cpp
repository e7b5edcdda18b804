#include "bench/gate/live/decision.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

namespace temper::gate {
namespace {

// Until either kind of sample decides, they share the time. Slices start with this much credit, and get this
// many times as long as the runs do while those agree with them.
constexpr double head_start_seconds = 1;
constexpr double favour_for_slices = 4;

// However noisy the runs are, they don't agree with a ratio that is further than this from theirs.
constexpr double widest_agreement = 1.1;

// A large change may differ by this part of itself between the two kinds of sample, since caches do.
constexpr double drift_of_a_change = 0.25;

// A run's time is noisier than that of slices, and is shown in its place only if they are this far apart.
constexpr double gap_worth_showing = 1.25;

// Times this far apart mean that a run is mostly work which slices don't see, such as a map's growth. Its
// mean then varies with its length, and a single run could agree with the slices by luck.
constexpr double gap_of_unseen_work = 1.5;
constexpr int64_t least_runs_of_unseen_work = 5;

// A run's length can fall either of two ways, and its mean with it. Two equal programs then give the same
// wrong ratio up to one time in four, so a few runs that agree closely are not yet a change.
constexpr int64_t least_runs_for_a_change = 5;

// The last of 14 looks has 200 times the samples of the first, and an interval's cost grows with their
// square. No regression is at stake in telling faster from unchanged, so that ends at the fifth.
measure::TestDesign design_for_slices(double threshold, int64_t suite_size) {
  const std::vector<measure::Look> looks = measure::growing_looks(14, miss_chance);
  return {.looks = looks,
          .thresholds = thresholds_for(threshold),
          .false_alarm_chance = false_alarm_chance / static_cast<double>(suite_size),
          .miss_chance = miss_chance,
          .most_samples_for_a_gain = looks[4].samples,
          .confirms_slower = true};
}

// A pair of runs takes seconds, and a rank test would need a dozen to call anything slower. Each is already a
// mean over many iterations, so Student's interval suits it. The spare share is for when the budget ends.
measure::TestDesign design_for_runs(double threshold, int64_t suite_size) {
  constexpr std::array<size_t, 7> looks{3, 5, 7, 10, 14, 19, 25};
  return {.interval = measure::IntervalKind::student,
          .looks = measure::equal_looks(looks, looks.size() + 1),
          .thresholds = thresholds_for(threshold),
          .false_alarm_chance = false_alarm_chance / static_cast<double>(suite_size),
          .miss_chance = miss_chance,
          .least_samples_for_a_change = least_runs_for_a_change,
          .most_samples_for_a_gain = 10};
}

double log_median(std::span<const double> ratios) { return measure::median(measure::logarithms(ratios)); }

// Its standard error, or 0 for fewer than three ratios.
double log_median_error(std::span<const double> ratios) {
  if (ratios.size() < 3) return 0;
  const double middle = log_median(ratios);
  std::vector<double> distances = measure::logarithms(ratios);
  for (double& distance : distances) distance = std::abs(distance - middle);
  // For normal noise, the deviation is 1.48 median distances, and a median is 1.25 times as unsure as a mean.
  return 1.48 * 1.25 * measure::median(distances) / std::sqrt(ratios.size());
}

}  // namespace

const char* Decision::Series::why_undecided() const {
  return is_open() ? "the budget ended" : "too noisy for its threshold, or too near it";
}

void Decision::Series::report(Finding& finding) const {
  const measure::SequentialTest::Result result = test.result();
  finding.samples = count();
  finding.ratio = result.ratio;
  finding.has_interval = result.has_interval;
  finding.verdict = verdict_of(result.conclusion);
}

Decision::Decision(double threshold, int64_t suite_size, const Both<double>& call_seconds)
    : threshold_(threshold),
      first_ratio_(call_seconds[new_side] / call_seconds[base_side]),
      is_slice_a_run_(std::ranges::min(call_seconds) >= normal_run_seconds),
      slices_{measure::SequentialTest(design_for_slices(threshold, suite_size))},
      runs_{measure::SequentialTest(design_for_runs(threshold, suite_size))} {}

void Decision::add(SampleKind kind, const Sample& sample, double spent_seconds) {
  Series& series = kind == SampleKind::normal_run ? runs_ : slices_;
  series.test.add(sample.ratio);
  series.ratios.push_back(sample.ratio);
  for (const size_t side : {base_side, new_side}) series.seconds[side].push_back(sample.seconds[side]);
  series.spent_seconds += spent_seconds;
  if (!series.is_open()) series.verdict = verdict_of(series.test.result().conclusion);
  if (kind == SampleKind::normal_run) return;
  of_slices_.ratio = Interval{measure::median(slices_.ratios)};
  if (!slices_.is_open()) conclude_from_slices(of_slices_);
}

// The factor between a call's time in runs and in slices, on the side where it is larger.
double Decision::time_gap() const {
  double gap = 1;
  if (runs_.count() == 0) return gap;
  for (const size_t side : {base_side, new_side}) {
    const double factor = measure::median(runs_.seconds[side]) / measure::median(slices_.seconds[side]);
    gap = std::max({gap, factor, 1 / factor});
  }
  return gap;
}

// Whether the runs are too few to confirm anything.
bool Decision::lacks_runs() const {
  return !is_slice_a_run_ && !runs_.is_decided() &&
         runs_.count() < (time_gap() > gap_of_unseen_work ? least_runs_of_unseen_work : 1);
}

// They do if the two ratios differ by no more than the runs' noise, or by little and with the same verdict.
bool Decision::runs_agree_with(const Finding& of_slices) const {
  if (runs_.count() == 0) return true;
  const double change = std::log(of_slices.ratio->estimate);
  const double centre = log_median(runs_.ratios);
  const double distance = std::abs(centre - change);
  if (distance <= std::min(log_median_error(runs_.ratios), std::log(widest_agreement))) return true;
  const double limit = std::log(1 + threshold_);
  if (distance > std::max(limit, drift_of_a_change * std::abs(change))) return false;
  if (of_slices.verdict == Verdict::slower) return centre > limit;
  if (of_slices.verdict == Verdict::faster) return centre < -limit;
  return of_slices.verdict != Verdict::unchanged || centre < limit;
}

std::optional<SampleKind> Decision::next_sample() const {
  const auto more_slices = slices_.is_open() ? std::optional(SampleKind::short_slices) : std::nullopt;
  if (is_slice_a_run_) return more_slices;
  const bool runs_agree = runs_.count() > 0 && runs_agree_with(of_slices_);
  if (runs_.is_decided() || (runs_agree && !lacks_runs() && of_slices_.verdict != Verdict::inconclusive))
    return std::nullopt;
  if (!runs_.is_open()) return runs_agree ? more_slices : std::nullopt;
  const double allowance = (runs_agree ? favour_for_slices : 1) * (head_start_seconds + runs_.spent_seconds);
  return more_slices && slices_.spent_seconds < allowance ? SampleKind::short_slices : SampleKind::normal_run;
}

// A gross slowdown can use up the budget before there are samples enough for an interval. So it also counts
// if every sample is past the threshold by 4 times in the first timing, twice with one sample, 13% with ten.
bool Decision::slices_look_slower() const {
  const double least = slices_.count() == 0 ? first_ratio_ : std::ranges::min(slices_.ratios);
  return slices_.test.has_restarted() ||
         least > (1 + threshold_) * std::pow(4, 1 / static_cast<double>(slices_.count() + 1));
}

// Every run is past the threshold: by 25% with one run, 6% with four.
bool Decision::runs_look_slower() const {
  return runs_.count() > 0 && std::ranges::min(runs_.ratios) >
                                  (1 + threshold_) * std::pow(1.25, 1 / static_cast<double>(runs_.count()));
}

// Runs that are too noisy to confirm a slowdown don't clear it, so long as they lean the same way.
bool Decision::is_suspect(const Finding& of_slices) const {
  if (runs_agree_with(of_slices)) return slices_look_slower();
  return runs_look_slower() || (of_slices.verdict == Verdict::slower && log_median(runs_.ratios) > 0);
}

bool Decision::is_urgent() const { return (lacks_runs() && !slices_.is_open()) || is_suspect(of_slices_); }

std::string Decision::why_runs_are_undecided() const {
  if (runs_.count() < least_runs_for_a_change ||
      measure::log_deviation(runs_.ratios) <= std::log(1 + threshold_))
    return runs_.why_undecided();
  const auto [least, most] = std::ranges::minmax(runs_.ratios);
  return fmt::format("its cost has no steady mean: normal-length runs gave ratios from {:.2f} to {:.2f}{}",
                     least, most, runs_.is_open() ? ", and then the budget ended" : "");
}

void Decision::conclude_from_slices(Finding& finding) const {
  slices_.report(finding);
  const bool is_unconfirmed = finding.verdict == Verdict::slower && !slices_.test.has_restarted();
  if (is_unconfirmed || finding.verdict == Verdict::inconclusive) {
    finding.leave_open(slices_.why_undecided(), is_unconfirmed || slices_look_slower());
  } else if (slices_.test.has_restarted() && finding.verdict != Verdict::slower) {
    finding.note = "it looked slower at first, but not on fresh workers";
  } else if (finding.verdict == Verdict::unchanged &&
             thresholds_for(threshold_).is_gain(finding.ratio->estimate)) {
    finding.note = "it may be faster";
  }
}

void Decision::conclude(Finding& finding) const {
  Finding of_slices;
  conclude_from_slices(of_slices);
  const bool goes_by_slices =
      runs_agree_with(of_slices) && (of_slices.verdict != Verdict::inconclusive || !runs_.is_decided());
  if (goes_by_slices) {
    conclude_from_slices(finding);
  } else {
    runs_.report(finding);
    finding.note = "from normal-length runs alone";
  }
  finding.normal_runs = runs_.count();
  if (lacks_runs() && finding.verdict != Verdict::inconclusive) {
    finding.leave_open("the budget ended before enough normal-length runs",
                       finding.verdict == Verdict::slower);
  } else if (!goes_by_slices && finding.verdict == Verdict::inconclusive) {
    finding.leave_open(why_runs_are_undecided(), runs_look_slower() || is_suspect(of_slices));
  }
  if (!finding.ratio) return;

  const Series& shown = goes_by_slices && time_gap() <= gap_worth_showing ? slices_ : runs_;
  for (const size_t side : {base_side, new_side})
    finding.seconds[side] = measure::median(shown.seconds[side]);
}

}  // namespace temper::gate
