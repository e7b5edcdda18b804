// Estimates how much each knob matters, by an analysis of variance over one implementation's trials of one
// workload.
#pragma once

#include "measure/trial.h"

namespace temper::bench {

constexpr size_t least_trials_for_effects = 8;

struct KnobEffect {
  std::string knob;
  double share = 0;   // Of the variance of log time, beyond chance. 0 if it can't be told from chance.
  double factor = 1;  // The time at its worst value, over that at its best.
  std::string best;   // Empty where the share is 0.
};

// One for each knob that varied, the largest share first. The trials have all passed.
std::vector<KnobEffect> knob_effects(const std::vector<const measure::Trial*>& trials);

}  // namespace temper::bench
