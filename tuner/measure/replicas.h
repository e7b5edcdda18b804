#pragma once

#include "tuner/problem.h"

namespace temper {

// Copies of a workload's tensors on a GPU, for timed calls to take in turn. Cold, there are so many that the
// cache has lost each before its turn comes again. For small tensors that would be thousands, so there the
// cache is emptied between rounds of a few dozen.
class Replicas {
 public:
  struct Tensors {
    std::vector<const void*> inputs;
    void* output;
  };

  // The inputs are in the device's memory.
  Replicas(Device& device, std::span<const std::span<const std::byte>> inputs, int64_t output_bytes,
           Cache cache);

  // Seconds for each of that many calls.
  double time(int64_t calls, FunctionRef<void(const Tensors&, Stream)> call);

  // A bound on what they take.
  static double memory_bytes(double bytes, Cache cache);

 private:
  Device& device_;
  bool needs_emptying_ = false;
  std::vector<std::unique_ptr<Buffer>> buffers_;
  std::vector<Tensors> sets_;
  size_t next_ = 0;
};

// The driver's copy of that many bytes, timed on replicas as a kernel is.
std::unique_ptr<Runnable> device_copy(Device& device, int64_t bytes, Cache cache);

}  // namespace temper
