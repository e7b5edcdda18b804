// Picks the sizes that are worth tuning from ranges such as 1..512.
//
// A size with no entry in the table borrows from the nearest (schedules/dispatch/table/near_index.h), and
// nearness goes by ratios. So the sizes that are picked form a ladder of powers of two.
#pragma once

#include "core/option.h"

namespace temper::graph {

struct ListedRange {
  int64_t least;
  int64_t most;
};

// What one --dim lists: sizes, which are ranges of one, and ranges.
using SizeList = std::vector<ListedRange>;

// The sizes to take from each list, in its order. A size that is given alone is always among them. Nothing if
// the ranges are so short that all their sizes should be taken.
std::optional<std::vector<Integers>> pick_sizes(std::span<const SizeList> lists);

}  // namespace temper::graph
