// Joins the nodes that temper runs into chains, each of which is one pass over memory.
#pragma once

#include "graph/lower/trace.h"
#include "schedules/ops/workload.h"

namespace temper::graph {

struct Chain {
  Workload workload;
  std::vector<const Tensor*> inputs;  // As `workload.inputs()`, which may see them in other shapes.
  const Tensor* output;
  const Operation* first;  // The others are fused into it.
};

// In an order in which they can run. A result that anything else reads ends its chain.
std::vector<Chain> chains_of(Trace& trace);

}  // namespace temper::graph
