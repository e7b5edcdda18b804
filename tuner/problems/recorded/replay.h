// Runs a search on a recorded space, with no device.
#pragma once

#include <span>

#include "tuner/problems/recorded/recorded_space.h"

namespace temper::tuner {

// The rows that it tried, in order: that many, or all. A row's time is revealed only when it is tried.
std::vector<size_t> replay(const Record& record, const RecordedSpace& space, const SearchOptions& options,
                           size_t trials);

// The record's best time over the best among those rows, or 0 if they all failed.
double replay_score(const Record& record, std::span<const size_t> rows);

}  // namespace temper::tuner
