// The interface to the hardware that checking and timing use: guarded buffers, and timed calls. The CPU,
// CUDA, ROCm and the GPU emulator each implement it, so the tuner is the same for all of them.
#pragma once

#include <compare>
#include <cstddef>
#include <memory>
#include <optional>
#include <span>

#include "core/function_ref.h"
#include "device/target.h"

namespace temper::inline device {

// A GPU's queue of work. The CPU has none, and passes null.
using Stream = void*;

// What a measurement holds for.
struct DeviceId {
  std::string kind;  // The target's.
  std::string model;
  std::string arch;  // Instruction set or architecture.

  std::string text() const;
  auto operator<=>(const DeviceId&) const = default;
};

// Names the device that `target` means here, even if it can't be opened.
DeviceId identify(const Target& target);

// Device memory between two guard zones, with a view of it on the host. On the CPU the view is the memory.
class Buffer {
 public:
  virtual ~Buffer() = default;

  virtual void* address() = 0;  // What a kernel is given.
  virtual std::byte* host() = 0;
  virtual void upload() = 0;
  virtual void download() = 0;
  virtual void fill(uint16_t pattern) = 0;  // On the device.

  // From now on, a kernel that writes to the buffer is caught.
  virtual void make_read_only() = 0;

  // Gives it new contents at the same address, even if it is read-only. `write` gets the view on the host.
  virtual void rewrite(FunctionRef<void(std::byte*)> write) {
    write(host());
    upload();
  }

  // Where a kernel has written outside the buffer, if it has.
  virtual std::optional<std::string> damage() = 0;
};

enum class Placement : uint8_t {
  aligned,  // Starts on a cache line, as a framework's tensors do.
  tight,    // Ends where even a read of one more byte is caught. On a CPU it may start at any element.
};

class Device {
 public:
  virtual ~Device() = default;

  virtual double free_bytes() const = 0;
  virtual int64_t cache_bytes() const = 0;  // Of the last level.
  virtual bool has_own_clock() const = 0;   // Then nothing that the host does can disturb a timing.
  virtual std::unique_ptr<Buffer> allocate(int64_t bytes, Placement placement) = 0;

  // Within the device's memory, after the calls before it and before those that follow.
  virtual void copy(void* to, const void* from, int64_t bytes) = 0;

  // Launches `call`, and waits for it.
  virtual void run_once(FunctionRef<void(Stream)> call) = 0;

  // Gives the average seconds of that many calls in a row. A GPU may have to make more than that to time
  // them. With `cold` it empties its cache first. A CPU can't, and has to be told what to evict.
  virtual double run(int64_t calls, FunctionRef<void(Stream)> call, Cache cache) = 0;
  virtual void evict(std::span<const std::span<const std::byte>> /*memory*/) {}
};

// Rejects an instruction set that this processor lacks.
void check_runs_here(const Target& target);

// Rejects a target that this machine or this build can't run.
std::unique_ptr<Device> open_device(const Target& target);

}  // namespace temper::inline device
