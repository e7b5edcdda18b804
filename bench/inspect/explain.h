// Says which kernel would run a workload, where that choice came from, and why each other implementation
// lost: `temper explain`.
#pragma once

#include "bench/selector.h"

namespace temper::bench {

struct Explanation {
  struct Considered {
    std::string impl;
    int plevel = 0;
    bool applies = false;
    std::string reason;  // Why it won or lost.
  };

  // A chain of ops runs as one or more passes over its data. The ops of a pass are fused.
  struct FusedOps {
    Names ops;
    bool is_main = false;  // The kernel is chosen for this one.
    std::string reason;    // Why it is apart from the pass before.
  };

  Target target;
  Selection selection;  // It points into the selector's table.
  std::string match;    // How the conditions of the entry that decided, if any did, compare with these.
  Names stale;          // Why that entry is stale.
  Names passed_over;    // Why other entries did not decide.
  std::vector<Considered> candidates;
  std::vector<FusedOps> passes;
};

Explanation explain(const Scope& scope, const SuiteItem& item, Selector& selector);

}  // namespace temper::bench
