#include "measure/sampling/statistics.h"

#include <algorithm>
#include <boost/math/distributions/normal.hpp>
#include <cmath>

#include "core/error.h"

namespace temper::measure {
namespace {

// The largest w with P(W <= w) <= tail for the signed-rank sum W of `count` samples, or 0 if there is none.
size_t critical_rank_sum(size_t count, double tail) {
  // The exact count takes cubic time. The normal curve has the heavier tails, so it errs on the wide side.
  if (constexpr size_t most_exact = 200; count > most_exact) {
    const auto n = static_cast<double>(count);
    const double deviation = std::sqrt(n * (n + 1) * (2 * n + 1) / 24);
    return static_cast<size_t>(n * (n + 1) / 4 - 0.5 + deviation * quantile(boost::math::normal(), tail));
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
  std::vector<double> logarithms;
  for (const double sample : samples) logarithms.push_back(std::log(sample));
  const Interval interval = signed_rank_interval(logarithms, tail);
  return {std::exp(interval.estimate), std::exp(interval.low), std::exp(interval.high)};
}

std::vector<double> ratios(std::span<const double> numerators, std::span<const double> denominators) {
  std::vector<double> result(numerators.size());
  std::ranges::transform(numerators, denominators, result.begin(), std::divides<>());
  return result;
}

}  // namespace temper::measure
