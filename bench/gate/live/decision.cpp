#include "bench/gate/live/decision.h"

#include <algorithm>
#include <cmath>

#include "measure/sampling/statistics.h"

namespace temper::gate {
namespace {

// Until either kind of sample decides, they share the time. Short turns start with this much credit, and get
// this many times as long as the runs do while those bear them out.
constexpr double head_start_seconds = 1;
constexpr double favour_for_turns = 4;

// However noisy the runs are, they don't bear out a ratio that is further than this from theirs.
constexpr double widest_agreement = 1.1;

// A large change may differ by this part of itself between the two kinds of sample, since caches do.
constexpr double drift_of_a_change = 0.25;

// A run's time is noisier than that of turns, and is shown in its place only if they are this far apart.
constexpr double gap_worth_showing = 1.25;

// Times this far apart mean that a run is mostly work which turns don't see, such as a map's growth. Its mean
// then varies with its length, and a single run could agree with the turns by luck.
constexpr double gap_of_unseen_work = 1.5;
constexpr int64_t least_runs_of_unseen_work = 5;

}  // namespace

double Decision::Record::median_ratio() const {
  std::vector<double> values(samples.size());
  std::ranges::transform(samples, values.begin(), &Sample::ratio);
  return measure::median(values);
}

double Decision::Record::median_seconds(size_t side) const {
  std::vector<double> values(samples.size());
  std::ranges::transform(samples, values.begin(), [&](const Sample& sample) { return sample.seconds[side]; });
  return measure::median(values);
}

Decision::Decision(double threshold, int64_t suite_size, const Both<double>& call_seconds)
    : threshold_(threshold),
      is_turn_a_run_(std::ranges::min(call_seconds) >= normal_run_seconds),
      turns_(threshold, suite_size, call_seconds[new_side] / call_seconds[base_side]),
      runs_(threshold, suite_size) {}

Finding Decision::finding_of_turns() const {
  Finding finding;
  turns_.conclude(finding);
  return finding;
}

void Decision::add(Need kind, const Sample& sample, double spent_seconds) {
  Record& own = records_.at(static_cast<size_t>(kind));
  own.samples.push_back(sample);
  own.spent_seconds += spent_seconds;
  if (kind == Need::normal_run) return runs_.add(sample.ratio);
  turns_.add(sample.ratio);
  of_turns_ = turns_.wants_more() ? Finding{.ratio = Interval{own.median_ratio()}} : finding_of_turns();
}

// The factor between a call's time in runs and in turns, on the side where it is larger.
double Decision::time_gap() const {
  double gap = 1;
  if (runs_.count() == 0) return gap;
  for (const size_t side : {base_side, new_side}) {
    const double factor =
        record(Need::normal_run).median_seconds(side) / record(Need::short_turns).median_seconds(side);
    gap = std::max({gap, factor, 1 / factor});
  }
  return gap;
}

// Whether the runs are too few to bear anything out.
bool Decision::lacks_runs() const {
  return !is_turn_a_run_ && !runs_.is_decided() &&
         runs_.count() < (time_gap() > gap_of_unseen_work ? least_runs_of_unseen_work : 1);
}

// They do if the two ratios differ by no more than the runs' noise, or by little and with the same verdict.
bool Decision::runs_bear_out(const Finding& of_turns) const {
  if (runs_.count() == 0) return true;
  const double change = std::log(of_turns.ratio->estimate);
  const double centre = runs_.centre();
  const double distance = std::abs(centre - change);
  if (distance <= std::min(runs_.centre_error(), std::log(widest_agreement))) return true;
  const double limit = std::log(1 + threshold_);
  if (distance > std::max(limit, drift_of_a_change * std::abs(change))) return false;
  if (of_turns.verdict == Verdict::slower) return centre > limit;
  if (of_turns.verdict == Verdict::faster) return centre < -limit;
  return of_turns.verdict != Verdict::unchanged || centre < limit;
}

Need Decision::need() const {
  if (is_turn_a_run_) return turns_.wants_more() ? Need::short_turns : Need::nothing;
  const bool is_borne_out = runs_.count() > 0 && runs_bear_out(of_turns_);
  if (runs_.is_decided() || (is_borne_out && !lacks_runs() && of_turns_.verdict != Verdict::inconclusive))
    return Need::nothing;
  if (!runs_.wants_more()) return is_borne_out && turns_.wants_more() ? Need::short_turns : Need::nothing;
  const double allowance =
      (is_borne_out ? favour_for_turns : 1) * (head_start_seconds + record(Need::normal_run).spent_seconds);
  return turns_.wants_more() && record(Need::short_turns).spent_seconds < allowance ? Need::short_turns
                                                                                    : Need::normal_run;
}

// Runs that are too noisy to bear out a slowdown don't clear it, so long as they lean the same way.
bool Decision::is_suspect(const Finding& of_turns) const {
  if (runs_bear_out(of_turns)) return turns_.has_suspicion();
  return runs_.has_suspicion() || (of_turns.verdict == Verdict::slower && runs_.centre() > 0);
}

bool Decision::is_urgent() const { return (lacks_runs() && !turns_.wants_more()) || is_suspect(of_turns_); }

void Decision::conclude(Finding& finding) const {
  const Finding of_turns = finding_of_turns();
  const bool goes_by_turns =
      runs_bear_out(of_turns) && (of_turns.verdict != Verdict::inconclusive || !runs_.is_decided());
  goes_by_turns ? turns_.conclude(finding) : runs_.conclude(finding);
  finding.normal_runs = runs_.count();
  if (lacks_runs() && finding.verdict != Verdict::inconclusive) {
    finding.leave_open("the budget ended before enough normal-length runs",
                       finding.verdict == Verdict::slower);
  } else if (!goes_by_turns && finding.verdict == Verdict::inconclusive) {
    finding.leave_open(runs_.why_undecided(), runs_.has_suspicion() || is_suspect(of_turns));
  }
  if (!finding.ratio) return;

  const bool shows_runs = !goes_by_turns || time_gap() > gap_worth_showing;
  for (const size_t side : {base_side, new_side})
    finding.seconds[side] = record(shows_runs ? Need::normal_run : Need::short_turns).median_seconds(side);
}

}  // namespace temper::gate
