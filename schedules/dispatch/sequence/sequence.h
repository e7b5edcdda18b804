// Runs plans in order. The results that they hand to each other lie in the caller's workspace, and their
// scratch memory follows those.
//
// A chain of several passes, a plugin's op with the ops around it, and a whole model all run this way. An
// exported project is such a sequence written out as C++.
#pragma once

#include "schedules/dispatch/implementation.h"
#include "schedules/dispatch/sequence/arena.h"

namespace temper::inline schedules {

struct SequenceOptions {
  std::span<const std::shared_ptr<std::byte>> constants;  // By the indices of their slots.
  bool checks_values = false;                             // Before each node; see `check_values`.
  int64_t alignment = workspace_alignment;                // Of the parts of the workspace.
};

class PlanSequence {
 public:
  // A plan for each node. The nodes, the plans and the constants must outlive it.
  PlanSequence(std::span<const NetworkNode> nodes, std::vector<const Plan*> plans,
               const SequenceOptions& options);

  const Arena& arena() const { return arena_; }
  int64_t workspace_bytes() const { return workspace_bytes_; }

  // As a Plan's call. Where the nodes serve a range of sizes, `below` counts down from the largest.
  void run(const Call& call, int64_t below = 0) const;
  void run_node(size_t node, const Call& call, int64_t below = 0) const;

 private:
  std::span<const NetworkNode> nodes_;
  std::vector<const Plan*> plans_;
  SequenceOptions options_;
  Arena arena_;
  int64_t workspace_bytes_;
};

}  // namespace temper::inline schedules
