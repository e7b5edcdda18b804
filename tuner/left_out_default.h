// Flags such as --impl can leave out what runs with no table. The winner among the rest has then not met the
// kernel that its entry would replace, so the two race once more.
#pragma once

#include "tuner/measure/runner.h"

namespace temper {

// Both have passed their checks, and come with a time. The result's baseline is `fallback`, which wins unless
// the challenger is measurably faster. Throws OutOfTime.
Ranking race_left_out_default(const Problem& problem, Runner& runner, Timed fallback, Timed challenger);

}  // namespace temper
