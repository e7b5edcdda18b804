// Flags such as --impl can leave out what runs with no table. The winner among the rest has then not met the
// kernel that its entry would replace, so the two race once more.
#pragma once

#include "measure/runner.h"

namespace temper::tuner {

// Both have passed their checks, and come with a time. The result's baseline is `fallback`, which wins unless
// the challenger is measurably faster. Throws OutOfTime.
Ranking race_left_out_default(const measure::Problem& problem, measure::Runner& runner, Timed fallback,
                              Timed challenger);

}  // namespace temper::tuner
