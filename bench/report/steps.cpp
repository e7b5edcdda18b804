#include "bench/report/steps.h"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>

#include "measure/sampling/distributions.h"
#include "measure/sampling/statistics.h"

namespace temper::bench {
namespace {

// All of this is on the logarithms of times.
using LogTimes = std::span<const double>;

constexpr size_t least_level_runs = 3;
const double least_step = std::log(1.05);
constexpr double false_step_chance = 0.002;  // For a whole history.

// Of normal noise: its deviation over its median size, and a median's error over a mean's.
constexpr double deviation_per_median = 1.4826;
constexpr double median_error_per_mean = 1.2533;

double middle_of(LogTimes times) { return measure::median({times.begin(), times.end()}); }

// From the differences between neighbours, of which a step spoils one and a stray run two.
double noise_between_runs(LogTimes times) {
  std::vector<double> sizes;
  for (size_t i = 1; i < times.size(); ++i) sizes.push_back(std::abs(times[i] - times[i - 1]));
  return deviation_per_median * measure::median(sizes) / std::numbers::sqrt2;
}

// A median of three removes stray runs, and leaves a step where it is.
std::vector<double> without_strays(LogTimes times) {
  std::vector<double> result(times.size());
  for (size_t i = 0; i < times.size(); ++i)
    result[i] = middle_of(times.subspan(std::clamp<size_t>(i, 1, times.size() - 2) - 1, 3));
  return result;
}

// Splits where the means differ most, and then each part again, as far as it goes. A level between two equal
// ones hardly shows in the first split, so nothing is judged yet.
void propose_edges(LogTimes times, size_t offset, std::vector<size_t>& edges) {
  const auto [lowest, highest] = std::ranges::minmax(times);
  if (highest - lowest < least_step) return;
  const double total = std::reduce(times.begin(), times.end());
  const auto count = static_cast<double>(times.size());
  double before = 0;
  std::pair<double, size_t> best{-1, 0};
  for (size_t split = 1; split < times.size(); ++split) {
    before += times[split - 1];
    const auto left = static_cast<double>(split);
    best = std::max(best, {std::pow(before - total * left / count, 2) / (left * (count - left)), split});
  }
  propose_edges(times.first(best.second), offset, edges);
  edges.push_back(offset + best.second);
  propose_edges(times.subspan(best.second), offset + best.second, edges);
}

// Whether they are enough, and four in five are nearer to their own level than to the other. A few slow runs
// among others are not.
bool keeps_to_level(LogTimes times, double own, double other) {
  const auto nearer = [&](double time) { return std::abs(time - own) < std::abs(time - other); };
  return times.size() >= least_level_runs &&
         5 * std::ranges::count_if(times, nearer) >= 4 * std::ssize(times);
}

struct EdgeVerdict {
  bool is_step;
  double strength;  // The change, over its error if the noise were 1.

  auto operator<=>(const EdgeVerdict&) const = default;
};

EdgeVerdict judge_edge(LogTimes left, LogTimes right, double least_strength) {
  const double before = middle_of(left);
  const double after = middle_of(right);
  const double strength = std::abs(after - before) / median_error_per_mean /
                          std::sqrt(1.0 / std::ssize(left) + 1.0 / std::ssize(right));
  return {std::abs(after - before) >= least_step && strength >= least_strength &&
              keeps_to_level(left, before, after) && keeps_to_level(right, after, before),
          strength};
}

// Removes the weakest edge that is no step, until all are.
void keep_only_steps(LogTimes times, double least_strength, std::vector<size_t>& edges) {
  const auto part = [&](size_t i) { return times.subspan(edges[i], edges[i + 1] - edges[i]); };
  const auto judge = [&](size_t i) { return judge_edge(part(i), part(i + 1), least_strength); };
  std::vector<EdgeVerdict> verdicts;
  for (size_t i = 0; i + 2 < edges.size(); ++i) verdicts.push_back(judge(i));
  while (!verdicts.empty()) {
    const auto weakest = std::ranges::min_element(verdicts);
    if (weakest->is_step) return;
    const size_t i = weakest - verdicts.begin();
    verdicts.erase(weakest);
    edges.erase(edges.begin() + i + 1);
    if (i > 0) verdicts[i - 1] = judge(i - 1);
    if (i < verdicts.size()) verdicts[i] = judge(i);
  }
}

}  // namespace

TimedRun summarise_repetitions(const std::vector<double>& seconds) {
  const double middle = measure::median(seconds);
  std::vector<double> distances = seconds;
  for (double& distance : distances) distance = std::abs(std::log(distance / middle));
  return {middle, median_error_per_mean * deviation_per_median * measure::median(distances) /
                      std::sqrt(seconds.size())};
}

std::vector<Level> find_levels(std::span<const TimedRun> runs) {
  std::vector<double> times;
  std::vector<double> errors;
  for (const TimedRun& run : runs) {
    times.push_back(std::log(run.seconds));
    errors.push_back(run.error);
  }
  std::vector<size_t> edges{0};
  if (times.size() >= 2 * least_level_runs) propose_edges(without_strays(times), 0, edges);
  edges.push_back(times.size());
  if (edges.size() > 2) {
    const auto count = static_cast<double>(times.size());
    const double noise = std::max(noise_between_runs(times), measure::median(errors));
    const double in_errors = measure::student_critical_value(count - 2, false_step_chance / count);
    keep_only_steps(times, noise * in_errors, edges);
  }
  std::vector<Level> levels;
  for (size_t i = 0; i + 1 < edges.size(); ++i) {
    levels.push_back({edges[i], edges[i + 1],
                      std::exp(middle_of(LogTimes(times).subspan(edges[i], edges[i + 1] - edges[i])))});
  }
  return levels;
}

}  // namespace temper::bench
