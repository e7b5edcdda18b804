// Passes wired together: what a model, a chain or a single op comes to before any kernel is chosen.
//
// Kernels are made for exact sizes, which is where much of their speed comes from. So a dynamic dimension is
// a variant for each of its values, and the variants share their constants.
#pragma once

#include "device/target.h"
#include "schedules/dispatch/constants.h"

namespace temper::inline schedules {

constexpr int64_t max_variants = 4096;
constexpr size_t max_ports = 1024;  // Inputs, and outputs.

struct Slot {
  enum class Kind : uint8_t { input, output, constant, result };

  Kind kind = Kind::result;
  size_t index = 0;  // Of a result, a number that no other result of the variant has.

  bool operator==(const Slot&) const = default;
};

struct NetworkNode {
  std::string name;
  std::shared_ptr<const Workload> pass;
  std::shared_ptr<const Workload> tuned_as;  // The pass, or the longer chain whose entry is for this pass.
  std::vector<Slot> inputs;
  std::vector<Slot> outputs;  // One for each of the pass's.

  // The numbers of the inputs that its kernel may pack: the weights, and then the constants that go with
  // them.
  std::vector<size_t> packed_inputs() const;
};

struct NetworkConstant {
  std::string name;  // Empty if it was worked out.
  TensorType type;
  std::function<void(const Target&, std::byte*)> load;  // Into the target's memory.
  std::optional<NetworkNode> recipe;                    // In place of `load`. It reads earlier constants.
  bool is_built_in = false;  // Shapes, attributes or other constants hold its values.
  size_t recipe_output = 0;  // Which of the recipe's outputs it is.
};

struct NetworkVariant {
  std::string sizes;  // "length=16". Empty if nothing varies.
  std::vector<TensorType> inputs;
  std::vector<TensorType> outputs;
  std::vector<NetworkNode> nodes;  // In the order in which they run.
};

struct Network {
  Names inputs;
  Names outputs;
  std::vector<NetworkConstant> constants;
  std::vector<NetworkVariant> variants;
};

// Those of the schemas, with _2, _3 and so on where they repeat.
Names input_names(const Workload& workload);
Names output_names(const Workload& workload);

// A variant for each workload. They may differ only in sizes. The inputs that `constants` name, which need
// only a name and `load`, are no inputs of the network.
Network network_of(std::span<const Workload> workloads, std::vector<NetworkConstant> constants);

}  // namespace temper::inline schedules
