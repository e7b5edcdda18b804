// Estimates how much of a suite's time a table has entries for: `temper table show --coverage`. Nothing is
// timed: the estimates come from the table's own times and the workloads' costs.
#pragma once

#include "tuner/scope.h"

namespace temper::bench {

struct Covered {
  std::string source;  // table, nearest or plevel.
  double seconds;      // Of all its calls.
  bool is_stale = false;
  std::string passed_over;  // Why entries of its own did not serve.
};

// One for each workload.
std::vector<Covered> coverage(const tuner::Scope& scope, const Table& table, const Suite& suite);

}  // namespace temper::bench
