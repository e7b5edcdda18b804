// The last step before a candidate reaches the table: it must beat the one that would run otherwise, the
// defender. The samples played no part in picking it, and the sequential test decides.
#pragma once

#include <array>

#include "measure/runner.h"
#include "measure/sampling/sampler.h"

namespace temper::tuner {

// The counts of samples at which a challenger can win.
constexpr std::array<size_t, 3> challenge_looks{10, 20, 40};

struct Challenge {
  measure::Samples samples;
  size_t winner = 0;       // A side. The defender is 0.
  bool is_decided = true;  // False if the best challenger was neither confirmed nor ruled out.

  // A side's time for one call.
  Interval seconds(size_t side) const;
};

// A sample times the defender and then one or two challengers, of which the first is preferred in a tie. The
// first look is always reached, and a later one only if `can_afford` that many more samples.
Challenge hold_challenge(FunctionRef<measure::Timings()> take_sample, FunctionRef<bool(size_t)> can_afford);

// Flags such as --impl can leave out what runs with no table. The winner among the rest has then not met the
// kernel that its entry would replace, so it challenges that too.
// Both have passed their checks, and come with a time. The result's baseline is `fallback`, which wins unless
// the challenger is measurably faster. Throws OutOfTime.
Ranking race_left_out_default(const measure::Problem& problem, measure::Runner& runner, Timed fallback,
                              Timed challenger);

}  // namespace temper::tuner
