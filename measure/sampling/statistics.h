#pragma once

#include <span>
#include <vector>

#include "schedules/dispatch/table/ranking.h"

namespace temper::measure {

double median(std::vector<double> samples);

// The chance that the truth lies beyond one given end of a 99% interval.
constexpr double usual_tail = 0.005;

// The Hodges-Lehmann estimate of the samples' centre, with Wilcoxon's exact signed-rank interval.
// It assumes only that the noise is symmetric, and a few wild samples don't move it.
// With fewer than `samples_needed` no interval reaches that level, and this gives their whole range.
Interval signed_rank_interval(std::span<const double> samples, double tail = usual_tail);
size_t samples_needed(double tail);

// The same on a logarithmic scale, for times and their ratios.
Interval geometric_interval(std::span<const double> samples, double tail = usual_tail);

// numerators[i] / denominators[i]
std::vector<double> ratios(std::span<const double> numerators, std::span<const double> denominators);

}  // namespace temper::measure
