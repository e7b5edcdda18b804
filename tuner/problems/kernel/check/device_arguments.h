// The memory of a kernel file's arguments on a device, and calls of a kernel on it. An argument that the
// kernel writes has a second buffer, so that its contents can be restored before the next call.
#pragma once

#include <cstring>

#include "tuner/problems/kernel/check/contents.h"
#include "tuner/problems/kernel/check/variations.h"
#include "tuner/problems/kernel/program.h"

namespace temper::tuner::t1 {

// An argument that has memory.
struct DeviceArgument {
  const Argument& argument;
  int64_t bytes;
  std::unique_ptr<Buffer> original;  // What it holds before a call.
  std::unique_ptr<Buffer> working;   // Null if the kernel only reads it.
  std::optional<Expected> expected;
  std::vector<std::byte> spoilt;  // What a WriteOnly one holds before a check.
  uint64_t seed = 0;
  std::optional<Variations> variations;  // Made with the checks, if it has any.

  Buffer& given() const { return working ? *working : *original; }
  bool has_changed() const {
    return working->download(), std::memcmp(working->host(), original->host(), bytes) != 0;
  }
};

class DeviceArguments {
 public:
  // Fills them as the file says. The file, the target and the device must outlive it.
  DeviceArguments(const KernelFile& file, const Target& target, Device& device, uint64_t seed);

  std::vector<DeviceArgument>& all() { return all_; }
  bool is_on_gpu() const { return target_.gpu != nullptr; }
  bool is_emulated() const { return is_on_gpu() && target_.gpu->parts().is_emulated; }
  void restore(const DeviceArgument& each) const;

  // `on_return` runs as soon as the kernel's function has returned.
  void call(const Program& program, FunctionRef<void()> on_return) const;

  // Also fills its symbols.
  Program load_program(const Knobs& point, Statics statics = Statics::shared) const;

  // With `keeps_results`, the WriteOnly arguments still hold what the last call wrote.
  void call_afresh(const Program& program, bool keeps_results = false) const;

  // A write out of bounds, or to a ReadOnly argument. On a GPU, an input can't be protected, so it is read
  // back.
  std::optional<std::string> find_violation() const;

  // Those that the latest call changed, and that the next would read.
  std::vector<const DeviceArgument*> changed_in_place() const;

  // Restoring may take far longer than a call, so a slice may get fewer calls than were asked for.
  double time(const Program& program, int64_t calls, std::span<const DeviceArgument* const> changed) const;

  int64_t all_bytes() const;

 private:
  const KernelFile& file_;
  const Target& target_;
  Device& device_;
  std::vector<DeviceArgument> all_;
  std::vector<const void*> addresses_;
};

}  // namespace temper::tuner::t1
