// Operator fusion: groups the calls of a lowered graph into workloads such as `dense ... then relu`, each of
// which is one pass over memory.
#pragma once

#include "device/target.h"
#include "graph/ir/lowered_graph.h"
#include "schedules/ops/op_table.h"
#include "schedules/ops/workload.h"

namespace temper::graph {

struct FusionGroup {
  Workload workload;
  std::vector<const TensorInfo*> inputs;   // As `workload.inputs()`, which may see them in other shapes.
  std::vector<const TensorInfo*> outputs;  // As `workload.outputs()`.
  const Operation* first;                  // The others are fused into it.
};

// Whether all its outputs are empty, so that it need not run.
bool gives_nothing(const Stage& stage);

// In an order in which they can run. A result that anything else reads ends its group.
std::vector<FusionGroup> fuse(LoweredGraph& lowered, const OpTable& ops, DeviceKind device);

}  // namespace temper::graph
