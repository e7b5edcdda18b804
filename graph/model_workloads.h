// The workloads that one run of an ONNX model calls, and where each of its nodes went.
#pragma once

#include "core/system/file.h"
#include "schedules/ops/op_table.h"
#include "schedules/ops/workload.h"

namespace temper::graph {

struct ModelCall {
  Workload workload;
  std::string name;  // Of the first node that makes this call. Not unique, and it may hold any character.
  int64_t count = 1;
};

struct LeftOutNodes {
  std::string op;  // As the model spells it, with its domain if that is not ONNX's own.
  std::string reason;
  int64_t count = 1;
};

// With the nodes that are left out, these add up to `total`.
struct NodeTally {
  int64_t total = 0;   // Once functions and the taken branches of Ifs are inlined.
  int64_t run = 0;     // Each starts a call.
  int64_t fused = 0;   // Inside another node's call.
  int64_t folded = 0;  // Constants and shape arithmetic, known before the model runs.
  int64_t views = 0;   // Reshape and the like, which move no data.
};

// Every count is summed over the combinations of the dimensions' values.
struct ModelCalls {
  std::vector<ModelCall> calls;  // In the model's order, with duplicates merged.
  std::vector<LeftOutNodes> left_out;
  NodeTally nodes;
  Names notes;
};

// `dims` are as they were typed: "NAME=1,2,4" or "NAME=a+b". Messages name the file.
ModelCalls calls_of_model(const OpTable& ops, const Path& model, const Names& dims);

}  // namespace temper::graph
