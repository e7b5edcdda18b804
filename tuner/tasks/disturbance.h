// Decides which of an earlier run's timings were made on a busy machine, and so are to be made again.
#pragma once

#include <span>

#include "tuner/store/trial_store.h"

namespace temper::tuner {

// Follows the fingerprint of finals that were held under load. No search has such a fingerprint, so they are
// held again.
constexpr std::string_view under_load_suffix = "; under load";

// Leaves out the trials that load may have slowed or timed out. One among quiet neighbours stays, since even
// an idle machine disturbs a timing now and then.
std::vector<measure::Trial> undisturbed_trials(std::span<const measure::Trial> trials);

// Whether the baseline is now so much faster than it was that no time of that run can be believed. This finds
// load that Linux does not see, such as another virtual machine's.
bool was_slowed_throughout(const measure::Trial& baseline, const std::optional<StoredFinals>& finals,
                           double seconds_now);

}  // namespace temper::tuner
