#include "tuner/measure/statistics.h"

#include <algorithm>
#include <cmath>

#include "core/error.h"

namespace temper {
namespace {

// The largest w with P(W <= w) <= 0.005 for the signed-rank sum W of `count` samples, or 0 if there is none.
size_t critical_rank_sum(size_t count) {
  std::vector<double> chance(count * (count + 1) / 2 + 1);
  chance[0] = 1;
  for (size_t rank = 1; rank <= count; ++rank) {
    for (size_t sum = chance.size(); sum-- > 0;)
      chance[sum] = (chance[sum] + (sum >= rank ? chance[sum - rank] : 0)) / 2;
  }
  size_t sum = 0;
  for (double tail = chance[0]; tail + chance[sum + 1] <= 0.005;) tail += chance[++sum];
  return sum;
}

}  // namespace

double median(std::vector<double> samples) {
  ensure(!samples.empty(), "a median has samples");
  std::ranges::sort(samples);
  return (samples[(samples.size() - 1) / 2] + samples[samples.size() / 2]) / 2;
}

Interval signed_rank_interval(std::span<const double> samples) {
  std::vector<double> midpoints;
  for (size_t i = 0; i < samples.size(); ++i) {
    for (size_t j = i; j < samples.size(); ++j) midpoints.push_back((samples[i] + samples[j]) / 2);
  }
  std::ranges::sort(midpoints);
  const double estimate = median(midpoints);
  const size_t outside = critical_rank_sum(samples.size());
  return {estimate, midpoints[outside], midpoints[midpoints.size() - 1 - outside]};
}

Interval geometric_interval(std::span<const double> samples) {
  std::vector<double> logarithms;
  for (const double sample : samples) logarithms.push_back(std::log(sample));
  const Interval interval = signed_rank_interval(logarithms);
  return {std::exp(interval.estimate), std::exp(interval.low), std::exp(interval.high)};
}

std::vector<double> ratios(std::span<const double> numerators, std::span<const double> denominators) {
  std::vector<double> result(numerators.size());
  std::ranges::transform(numerators, denominators, result.begin(), std::divides<>());
  return result;
}

}  // namespace temper
