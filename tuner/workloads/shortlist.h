// A suite may be far longer than a budget can reach, and even planning for each of its workloads would use
// the budget up. So a run takes on only a shortlist.
#pragma once

#include <unordered_set>

#include "tuner/scope.h"

namespace temper::tuner {

// A suite up to this long is taken on whole, whatever the budget.
constexpr size_t least_shortlist = 4000;

// Takes what `seconds` can't reach out of the suite, and gives it. The workloads that stay are the
// heaviest that are not `known` from earlier runs, a spread of lighter ones in case those prove too slow, and
// the heaviest that are known. Any of them that the filter leaves no implementation for is dropped.
Suite keep_shortlist(const Scope& scope, Suite& suite, const std::unordered_set<std::string>& known,
                     double seconds, const ProgressCallback& progress);

}  // namespace temper::tuner
