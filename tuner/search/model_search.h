// Bayesian optimisation: each trial goes where a surrogate model expects the most improvement.
//
// The space is never listed. Each step scores a few hundred points: the neighbours of the best so far, a
// random sample, the priors' best, and then the neighbours of the most promising of those. Steps alternate
// between little exploration and much, and some keep to the neighbours of one point, since a kernel's best
// knobs are often a single change from good ones, in a direction that no smooth model foresees.
#pragma once

#include "tuner/search/search.h"

namespace temper::tuner {

std::unique_ptr<Search> make_model_search(const Space& space, const SearchOptions& options);

}  // namespace temper::tuner
