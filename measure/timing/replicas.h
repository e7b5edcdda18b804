// Copies of a workload's tensors, which timed calls use in rotation. For a cold timing there are so many that
// the cache has lost each before it is used again. For small tensors that would be thousands, so there the
// cache is emptied between rounds of a few dozen.
#pragma once

#include "measure/problem.h"

namespace temper::measure {

using Bytes = std::span<const std::byte>;

class Replicas {
 public:
  struct Tensors {
    size_t number;
    std::vector<const void*> inputs;
    std::vector<void*> outputs;
    std::vector<Bytes> memory;  // All of them.
  };

  // The inputs are in the device's memory.
  Replicas(Device& device, std::span<const Bytes> inputs, std::span<const int64_t> output_bytes, Cache cache);

  std::span<const Tensors> sets() const { return sets_; }

  // Seconds for each of that many calls. `packed` is empty, or has for each set what else its call reads.
  double time(int64_t calls, FunctionRef<void(const Tensors&, Stream)> call,
              std::span<const std::vector<Bytes>> packed = {});

  // How many sets of that size there are, on a device with such a cache.
  static int64_t count(double bytes, double cache_bytes, Cache cache);

 private:
  Device& device_;
  bool needs_emptying_ = false;
  std::vector<std::unique_ptr<Buffer>> buffers_;

  std::vector<Tensors> sets_;
  size_t next_ = 0;
};

}  // namespace temper::measure
