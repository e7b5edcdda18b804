// What temper asks of a GPU's driver. CUDA's, HIP's and the emulator all answer to this.
#pragma once

#include <memory>
#include <span>

#include "core/error.h"
#include "device/device.h"
#include "device/gpu/source.h"

namespace temper::gpu {

// The device or its driver failed. Many such errors stay with a process for good, so it must not go on.
class DeviceError : public RunError {
 public:
  using RunError::RunError;
};

struct DeviceFacts {
  std::string model;
  std::string arch;
  int64_t units = 0;
  int64_t cache_bytes = 0;  // Of the last level.
  std::string driver;       // Its name and version.
};

// A kernel on the device.
class Module {
 public:
  virtual ~Module() = default;

  // `arguments` are the bytes of its parameters. They need not outlive the call. Of the Launch that it was
  // loaded with, only the `grid` may change.
  virtual void launch(int64_t grid, std::span<std::byte> arguments, Stream stream) const = 0;

  // Where one of its variables lies on the device.
  virtual std::span<std::byte> variable(const std::string& symbol) const = 0;
};

enum class Mark : uint8_t { start, end };

// Where a kernel notes an index that is out of range. It is in the host's memory, so reading it needs no
// wait.
struct BadIndex {
  int64_t index;
  int64_t length;  // Of the axis. It is 0 while every index has been in range.
};

// It has one stream, in which all of these take their turn. Any thread may use it, whichever device or
// context is current there.
class Driver {
 public:
  virtual ~Driver() = default;

  virtual const DeviceFacts& facts() const = 0;
  virtual double free_bytes() const = 0;
  virtual Stream stream() const = 0;
  virtual BadIndex& bad_index() = 0;

  // For calls into a vendor's other libraries, which use the thread's current device.
  virtual void with_device_current(FunctionRef<void()> body) const { body(); }

  virtual std::byte* allocate(int64_t bytes) = 0;
  virtual void release(void* address) noexcept = 0;
  virtual void forbid_writes(void* /*address*/) {}  // Only the emulator can.

  // Either side may be on the host. Neither waits for the work to be done.
  virtual void copy(void* to, const void* from, int64_t bytes) = 0;
  virtual void fill(void* to, uint16_t pattern, int64_t count) = 0;

  void wait() { wait_for(stream()); }
  virtual void wait_for(Stream stream) = 0;
  virtual void wait_for_device() = 0;  // For every stream of the process, a caller's too.

  // The module must go before the driver does.
  virtual std::unique_ptr<Module> load(const std::string& image, const Launch& launch) = 0;
  virtual void encode(const TileMap& map, const void* tensor, std::byte* to) const = 0;

  // Whether work goes on after the call that asked for it has returned.
  virtual bool has_queue() const = 0;
  virtual void mark(Mark mark) = 0;
  virtual bool has_started() = 0;              // Whether the device has come to the start mark.
  virtual double seconds_between_marks() = 0;  // After `wait`.
};

// temper runs on the first device that the vendor's library shows. These reject, and say what is missing, if
// there is none. Only opening it takes any of its memory.
int count_devices(DeviceKind vendor);
DeviceFacts describe_device(DeviceKind vendor, int ordinal = 0);
std::unique_ptr<Driver> open_driver(DeviceKind vendor);

// Tells that device from the machine's others, whichever of them a process is shown.
std::string device_serial(DeviceKind vendor);

// The variable of the environment, and its value, with which a child of this process is shown only that one.
std::pair<std::string, std::string> showing_only(DeviceKind vendor, int ordinal);

}  // namespace temper::gpu
