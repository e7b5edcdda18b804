// The emulator's global and shared memory. They record allocations and accesses, so that they can report an
// access that is out of bounds, or a race.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "core/system/memory.h"

namespace temper::emulate {

// "reads past the end of a buffer", to follow a thread's name.
using Violation = std::optional<std::string>;

class GlobalMemory {
 public:
  std::byte* allocate(int64_t bytes);
  void release(void* address);
  void forbid_writes(void* address);
  void settle();  // The host has waited, so no kernel is still writing.

  // An `early` access comes before the kernel has waited for the one ahead of it.
  Violation access(const void* address, int bytes, bool writes, bool early);

 private:
  struct Allocation {
    HostMemory memory;
    int64_t bytes;
    bool is_read_only = false;
    bool was_written = false;  // By a kernel.
  };

  std::map<const std::byte*, Allocation> allocations_;
};

// Two accesses race if they come from different threads, one writes, and no barrier lies between. That is
// found whichever happens to run first.
class SharedMemory {
 public:
  explicit SharedMemory(int64_t bytes);

  char* data() const { return data_; }
  int64_t bytes() const { return bytes_; }

  // Whether the address was meant to be in it.
  bool is_near(const void* address) const;

  void start_block();
  void pass_barrier() { ++epoch_; }
  Violation access(const void* address, int bytes, bool writes, unsigned thread);

  // Until the copy lands, no access is right.
  void start_copy(const void* address, int bytes);
  void land_copy(const void* address, int bytes, unsigned thread);

 private:
  // Of two bytes.
  struct History {
    int64_t written = -1;  // These are epochs.
    int64_t read = -1;
    unsigned writer = 0;
    unsigned reader = 0;
  };

  std::pair<History*, History*> histories(const void* address, int bytes);

  int64_t bytes_;
  HostMemory memory_;
  char* data_;
  std::vector<History> history_;
  int64_t epoch_ = 0;
  int64_t block_start_ = 0;
};

}  // namespace temper::emulate
