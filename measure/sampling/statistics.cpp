#include "measure/sampling/statistics.h"

#include <algorithm>
#include <cmath>

#include "core/error.h"
#include "measure/sampling/distributions.h"

namespace temper::measure {
namespace {

// The largest w with P(W <= w) <= tail for the signed-rank sum W of `count` samples, or 0 if there is none.
size_t critical_rank_sum(size_t count, double tail) {
  // The exact count takes cubic time. The normal curve has the heavier tails, so it errs on the wide side.
  if (constexpr size_t most_exact = 200; count > most_exact) {
    const auto n = static_cast<double>(count);
    const double deviation = std::sqrt(n * (n + 1) * (2 * n + 1) / 24);
    return static_cast<size_t>(n * (n + 1) / 4 - 0.5 - deviation * normal_critical_value(tail));
  }
  std::vector<double> chance(count * (count + 1) / 4 + 2);  // The lower half will do.
  chance[0] = 1;
  for (size_t rank = 1; rank <= count; ++rank) {
    for (size_t sum = chance.size(); sum-- > 0;)
      chance[sum] = (chance[sum] + (sum >= rank ? chance[sum - rank] : 0)) / 2;
  }
  size_t sum = 0;
  for (double below = chance[0]; below + chance[sum + 1] <= tail;) below += chance[++sum];
  return sum;
}

// The mean of some samples' logarithms.
struct LogMean {
  double mean = 0;
  double variance = 0;  // Of that mean.
  double freedom;

  explicit LogMean(std::span<const double> samples) : freedom(static_cast<double>(samples.size()) - 1) {
    for (const double sample : samples) mean += std::log(sample) / (freedom + 1);
    if (freedom == 0) return;
    for (const double sample : samples)
      variance += std::pow(std::log(sample) - mean, 2) / freedom / (freedom + 1);
  }
};

Interval interval_around(double logarithm, double reach) {
  constexpr double widest_reach = 14;  // A factor of a million, which still prints as a number.
  reach = std::min(reach, widest_reach);
  return {std::exp(logarithm), std::exp(logarithm - reach), std::exp(logarithm + reach)};
}

}  // namespace

double median(std::vector<double> samples) {
  ensure(!samples.empty(), "a median has samples");
  std::ranges::sort(samples);
  return (samples[(samples.size() - 1) / 2] + samples[samples.size() / 2]) / 2;
}

size_t samples_needed(double tail) { return static_cast<size_t>(std::ceil(-std::log2(tail))); }

Interval signed_rank_interval(std::span<const double> samples, double tail) {
  std::vector<double> midpoints;
  for (size_t i = 0; i < samples.size(); ++i) {
    for (size_t j = i; j < samples.size(); ++j) midpoints.push_back((samples[i] + samples[j]) / 2);
  }
  std::ranges::sort(midpoints);
  const double estimate = median(midpoints);
  const size_t outside = critical_rank_sum(samples.size(), tail);
  return {estimate, midpoints[outside], midpoints[midpoints.size() - 1 - outside]};
}

Interval geometric_interval(std::span<const double> samples, double tail) {
  const Interval interval = signed_rank_interval(logarithms(samples), tail);
  return {std::exp(interval.estimate), std::exp(interval.low), std::exp(interval.high)};
}

Interval student_interval(std::span<const double> samples, double tail) {
  const LogMean logs(samples);
  return interval_around(
      logs.mean,
      logs.variance > 0 ? std::sqrt(logs.variance) * student_critical_value(logs.freedom, tail) : 0);
}

Interval welch_interval(std::span<const double> numerators, std::span<const double> denominators,
                        double tail) {
  const LogMean top(numerators);
  const LogMean bottom(denominators);
  const double variance = top.variance + bottom.variance;
  if (variance == 0 || top.freedom == 0 || bottom.freedom == 0)
    return interval_around(top.mean - bottom.mean, 0);
  const double freedom = 1 / (std::pow(top.variance / variance, 2) / top.freedom +
                              std::pow(bottom.variance / variance, 2) / bottom.freedom);
  return interval_around(top.mean - bottom.mean, std::sqrt(variance) * student_critical_value(freedom, tail));
}

double log_deviation(std::span<const double> samples) {
  return std::sqrt(LogMean(samples).variance * static_cast<double>(samples.size()));
}

std::vector<double> logarithms(std::span<const double> samples) {
  std::vector<double> result(samples.size());
  for (size_t i = 0; i < samples.size(); ++i) result[i] = std::log(samples[i]);
  return result;
}

std::vector<double> ratios(std::span<const double> numerators, std::span<const double> denominators) {
  std::vector<double> result(numerators.size());
  std::ranges::transform(numerators, denominators, result.begin(), std::divides<>());
  return result;
}

}  // namespace temper::measure
