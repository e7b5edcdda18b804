// A suite may be far longer than a budget can reach, and even planning for each of its workloads would use
// the budget up. So a run takes on only a shortlist.
#pragma once

#include <unordered_set>

#include "cli/tune_report.h"

namespace temper::cli {

// A suite up to this long is taken on whole, whatever the budget.
constexpr size_t least_shortlist = 4000;

// Moves what `seconds` can't reach from the part's suite to its `unreached`. The workloads that stay are the
// heaviest that are not `known` from earlier runs, a spread of lighter ones in case those prove too slow, and
// the heaviest that are known. Any of them that the flags leave no implementation for is dropped.
void keep_shortlist(TunePart& part, const std::unordered_set<std::string>& known, double seconds);

}  // namespace temper::cli
