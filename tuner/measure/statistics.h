#pragma once

#include <span>
#include <vector>

#include "schedules/dispatch/ranking.h"

namespace temper {

double median(std::vector<double> samples);

// The Hodges-Lehmann estimate of the samples' centre, with Wilcoxon's exact signed-rank interval at 99%.
// It assumes only that the noise is symmetric, and a few wild samples don't move it.
// Under 8 samples no interval reaches 99%, and this gives their whole range.
Interval signed_rank_interval(std::span<const double> samples);

// The same on a logarithmic scale, for times and their ratios.
Interval geometric_interval(std::span<const double> samples);

// numerators[i] / denominators[i]
std::vector<double> ratios(std::span<const double> numerators, std::span<const double> denominators);

}  // namespace temper
