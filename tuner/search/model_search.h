// Bayesian optimisation: each trial goes where a surrogate expects the most improvement.
//
// The space is never listed. Each turn weighs a few hundred points: the leaders' neighbours, a random sample,
// the priors' best, and then the neighbours of the most promising of those. TimingLock alternate between a
// sober reading of the surrogate and a bold one, and some keep to the neighbours of one point, since a
// kernel's best knobs are often a single step from good ones in a direction that no smooth model foresees.
#pragma once

#include "tuner/search/search.h"

namespace temper::tuner {

std::unique_ptr<Search> make_model_search(const Space& space, const SearchOptions& options);

}  // namespace temper::tuner
