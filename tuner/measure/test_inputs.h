#pragma once

#include "core/device.h"
#include "schedules/ops/workload.h"

namespace temper {

enum class InputKind : uint8_t { random, integers };

// A workload's buffers on a device, with seeded, read-only inputs. They depend only on the arguments.
// Random inputs are aligned, and are the ones that get timed. Integer inputs are placed to catch stray reads.
class TestBuffers {
 public:
  TestBuffers(Device& device, const Workload& workload, InputKind kind, uint64_t seed, int threads);

  const std::vector<const void*>& input_addresses() const { return input_addresses_; }
  InputData host_inputs() const { return host_inputs_; }
  Buffer& output() const { return *output_; }

 private:
  std::vector<std::unique_ptr<Buffer>> inputs_;
  std::vector<const void*> input_addresses_;
  std::vector<reference::Input> host_inputs_;
  std::unique_ptr<Buffer> output_;
};

}  // namespace temper
