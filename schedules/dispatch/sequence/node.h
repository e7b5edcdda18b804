// One pass of a chain or a model, and where its tensors are.
#pragma once

#include "schedules/ops/fusion.h"

namespace temper::inline schedules {

// Where a tensor is: with the caller, among the constants, or in the workspace, as a result between nodes.
struct Slot {
  enum class Kind : uint8_t { input, output, constant, result };

  Kind kind = Kind::result;
  size_t index = 0;  // Of a result, a number that no other result of the sequence has.
  // Where a node starts that reads only a part of the tensor. It is 0 for constants and for outputs.
  int64_t offset_bytes = 0;

  bool operator==(const Slot&) const = default;
};

// An extent (schedules/dispatch/extents.h) over a range of sizes.
struct Extent {
  int64_t largest = 0;
  int64_t step = 0;  // How much less it is at each size below.
};

struct NetworkNode {
  std::string name;
  std::shared_ptr<const Workload> pass;      // What its plan is prepared for.
  std::shared_ptr<const Workload> tuned_as;  // The pass, or the longer chain whose entry is for this pass.
  std::vector<Slot> inputs;
  std::vector<Slot> outputs;  // One for each of the pass's.
  std::vector<Extent>
      extents;  // What its plan is called with. Empty if it only ever computes the whole pass.

  // The numbers of the inputs that its kernel may pack: the weights, and then the constants that go with
  // them.
  std::vector<size_t> packed_inputs() const;
};

// A node for each pass of a chain, tuned as itself. `inputs` has a slot for each of the chain's inputs.
std::vector<NetworkNode> chain_nodes(std::span<const Pass> passes, std::span<const Slot> inputs);

// Rejects values that the pass can't take, such as an index out of range. They must be on the host.
void check_values(const std::string& node, const Workload& pass, std::span<const void* const> inputs);

}  // namespace temper::inline schedules
