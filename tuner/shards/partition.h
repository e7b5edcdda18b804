// Splits a suite into shards of about equal cost. Nothing but the suite decides it, so every machine comes to
// the same shards.
#pragma once

#include "schedules/ops/suite.h"

namespace temper::tuner {

// Each keeps the suite's order, and has all the items of its workloads. With too few of those, the last are
// empty.
std::vector<Suite> partition_suite(const Suite& suite, int64_t shards);

}  // namespace temper::tuner
