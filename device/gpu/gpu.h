// What stands behind a GPU target: a compiler, and a driver to run what it makes.
#pragma once

#include <functional>
#include <mutex>

#include "device/gpu/compiler.h"
#include "device/gpu/driver.h"

namespace temper::gpu {

// A source that has been compiled and loaded.
class Kernel {
 public:
  Kernel(std::shared_ptr<Driver> driver, std::shared_ptr<const Module> module, const Source& source);

  // Allocates nothing and takes no lock. Rejects a pointer that is not aligned.
  void launch(std::span<const void* const> inputs, std::span<void* const> outputs, void* workspace,
              Stream stream) const;

 private:
  std::shared_ptr<Driver> driver_;
  std::shared_ptr<const Module> module_;
  int64_t grid_;
  std::vector<std::byte> sizes_;
  std::vector<TileMap> maps_;
  std::shared_ptr<std::byte> table_;
};

// Rejects, once, if a kernel has met an index out of range since the last time. Otherwise it neither waits
// nor takes a lock.
void report_bad_index(Driver& driver);

// Neither library is loaded until it is needed, so choosing kernels needs none, and compiling no device.
class Gpu {
 public:
  struct Parts {
    Traits traits;
    std::function<std::shared_ptr<const Compiler>()> make_compiler;
    std::function<std::unique_ptr<Driver>()> make_driver;  // Without it, kernels are compiled but not loaded.
    std::function<void(const Resources&)> on_compiled;
    bool is_emulated = false;
  };

  explicit Gpu(Parts parts) : parts_(std::move(parts)) {}

  const Parts& parts() const { return parts_; }
  const Traits& traits() const { return parts_.traits; }
  std::shared_ptr<const Compiler> compiler() const;

  // The device stays open for as long as anything holds this.
  std::shared_ptr<Driver> driver() const;

  // Null if there is no driver. A text that `serves_other_sizes` stays loaded for as long as the device is
  // open.
  std::shared_ptr<const Kernel> load(const Source& source) const;

 private:
  struct Opened;

  std::shared_ptr<Opened> open() const;
  std::string image_of(const Source& source) const;

  Parts parts_;
  mutable std::mutex mutex_;
  mutable std::shared_ptr<const Compiler> compiler_;
  mutable std::weak_ptr<Opened> opened_;
};

// With the vendor's compiler and driver. The arch "native" and 0 units stand for this machine's device, or
// for a typical one if it has none.
std::shared_ptr<const Gpu> vendor_gpu(DeviceKind vendor, const std::string& arch, int64_t units);

// The same target, with a GPU that compiles kernels but does not load them.
Target without_device(Target target, std::function<void(const Resources&)> on_compiled = {});

// This machine's device, if it has one of that vendor.
std::optional<DeviceFacts> find_device(DeviceKind vendor);

// Device memory that is freed with its last owner.
std::shared_ptr<std::byte> allocate_shared(const std::shared_ptr<Driver>& driver, int64_t bytes);

// The kernel that holds the stream before a timing, empties the cache before a cold one, and with nothing to
// do separates timed calls.
extern const std::string_view hold_source;

std::unique_ptr<Device> open_gpu_device(std::shared_ptr<const Gpu> gpu);

}  // namespace temper::gpu
