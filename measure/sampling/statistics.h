// Estimates and confidence intervals for timings and their ratios. A `tail` is the chance that the truth lies
// beyond one given end of an interval.
#pragma once

#include <span>
#include <vector>

#include "schedules/dispatch/table/ranking.h"

namespace temper::measure {

double median(std::vector<double> samples);

// numerators[i] / denominators[i]
std::vector<double> ratios(std::span<const double> numerators, std::span<const double> denominators);

std::vector<double> logarithms(std::span<const double> samples);

constexpr double usual_tail = 0.005;  // Of a 99% interval.

// The Hodges-Lehmann estimate of the samples' centre, with Wilcoxon's exact signed-rank interval.
// It assumes only that the noise is symmetric, and a few wild samples don't move it.
// With fewer than `samples_needed` no interval reaches that level, and this gives their whole range.
Interval signed_rank_interval(std::span<const double> samples, double tail = usual_tail);
size_t samples_needed(double tail);

// The same on a logarithmic scale, for times and their ratios.
Interval geometric_interval(std::span<const double> samples, double tail = usual_tail);

// The geometric mean, with Student's interval. It assumes normal noise, and in return needs only two samples.
// With one, the interval is a point.
Interval student_interval(std::span<const double> samples, double tail = usual_tail);

// The ratio of two geometric means, with Welch's interval, for samples that were not taken in pairs.
Interval welch_interval(std::span<const double> numerators, std::span<const double> denominators,
                        double tail);

// The standard deviation of the samples' logarithms, which is roughly their relative scatter.
double log_deviation(std::span<const double> samples);

}  // namespace temper::measure
