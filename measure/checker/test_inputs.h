// The tensors that a workload is checked and timed on: what its inputs hold, and the guarded buffers for them
// and for its outputs.
#pragma once

#include "device/device.h"
#include "schedules/ops/oracle.h"

namespace temper::measure {

// What one input holds. The same pattern always gives the same elements. Indices stay in their range, and
// other values are rounded to the input's dtype.
struct Pattern {
  enum class Kind : uint8_t {
    random,      // Spread evenly over the schema's range, times `value`.
    integers,    // The schema's small integers, times `value`, a whole number.
    ties,        // -1, 0 and 1.
    magnitudes,  // From `value` to `most`, spread evenly over the exponents.
    // Zeros, halves, infinities, NaN, and the edges of the dtypes. Each `value` rotates them. Integers stay
    // within `most`.
    special,
    constant,  // `value`.
  };

  struct Planted {
    int64_t offset;
    double value;
    bool operator==(const Planted&) const = default;
  };

  Kind kind = Kind::random;
  uint64_t seed = 0;
  double value = 1;
  double most = 0;
  int sign = 0;                  // 1 or -1 gives every element that sign.
  std::vector<Planted> planted;  // These replace what the rest gives.

  bool operator==(const Pattern&) const = default;
};

// A pattern for each input of a workload.
using Patterns = std::vector<Pattern>;

// One of the tensors that a workload's caller supplies.
struct TestInput {
  const Stage* stage;
  TensorType type;
  TestInputs range;
  bool is_constant;  // A plan may keep a packed copy of it.
};

std::vector<TestInput> test_inputs_of(const Workload& workload);

struct TestOutput {
  std::string name;  // For messages: "output", and then such as "output indices".
  TensorType type;
  std::unique_ptr<Buffer> buffer;
};

// That kind for every input, each with numbers of its own.
Patterns patterns_of(const Workload& workload, Pattern::Kind kind, uint64_t seed);

// A workload's buffers on a device. Kernels can only read the inputs. The workload must outlive it.
class TestBuffers {
 public:
  TestBuffers(Device& device, const Workload& workload, const Patterns& patterns, Placement placement,
              int threads, MatrixUnits units = {});

  // Writes those of the inputs that hold something else, at the same addresses. Says whether a constant one
  // was among them.
  bool load(const Patterns& patterns);

  // The next load writes every input that is not constant, whatever it holds.
  void forget_contents();

  const std::vector<TestInput>& inputs() const { return inputs_; }
  const std::vector<const void*>& input_addresses() const { return input_addresses_; }
  const std::vector<TestOutput>& outputs() const { return outputs_; }
  const std::vector<void*>& output_addresses() const { return output_addresses_; }

  // The memory of outputs like these, which lie at those addresses.
  std::vector<std::span<const std::byte>> output_memory(std::span<void* const> addresses) const;

  // Copies the outputs to the host, and gives their addresses there.
  std::vector<void*> download_outputs() const;

  // One for each output, for what the inputs hold now. They read the inputs when they are called.
  // `standard` is the workload, or a copy with other error bounds (op/standards.h).
  std::vector<Oracle> oracles(const Workload& standard) const;

 private:
  std::vector<TestInput> inputs_;
  int threads_;
  MatrixUnits units_;
  std::vector<std::unique_ptr<Buffer>> buffers_;
  std::vector<std::optional<Pattern>> loaded_;
  std::vector<const void*> input_addresses_;
  std::vector<TestOutput> outputs_;
  std::vector<void*> output_addresses_;
};

}  // namespace temper::measure
