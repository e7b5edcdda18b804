// What CUDA's driver API and HIP have in common, which is all but describing a device and launching on it.
//
// The functions are declared here, and not taken from the vendors' headers, so that a binary built anywhere
// runs on both. The doubles in tests/doubles are built against the real headers, and hold these to them.
#pragma once

#include "core/gpu/driver.h"
#include "core/shared_library.h"

namespace temper::gpu {

class VendorApi {
 public:
  // Rejects if the library is missing, or shows no device.
  explicit VendorApi(DeviceKind vendor);

  const SharedLibrary& library() const { return library_; }

  int devices() const { return devices_; }

  // One function's names in the two libraries. CUDA's carry the suffix that its header's macros add.
  const char* pick(const char* cuda, const char* hip) const {
    return vendor_ == DeviceKind::cuda ? cuda : hip;
  }

  template <class Signature, class... Arguments>
  void check(const Symbol<Signature>& function, Arguments... arguments) const {
    check_status(function.name(), function(arguments...));
  }
  void check_status(const std::string& function, int status) const;

 private:
  std::string error_text(int status) const;

  DeviceKind vendor_;
  SharedLibrary library_;
  int devices_ = 0;
};

class VendorModule : public Module {
 public:
  VendorModule(const VendorApi& api, const std::string& image, const std::string& function);

  std::span<std::byte> variable(const std::string& symbol) const override;

 protected:
  void* function() const { return function_; }

 private:
  const VendorApi& api_;
  std::shared_ptr<void> module_;
  void* function_ = nullptr;
};

class VendorDriver : public Driver {
 public:
  // The device must be current on this thread. `context` keeps it open.
  VendorDriver(const VendorApi& api, DeviceFacts facts, std::shared_ptr<void> context);

  const DeviceFacts& facts() const override { return facts_; }
  double free_bytes() const override;
  Stream stream() const override { return stream_.get(); }
  std::byte* allocate(int64_t bytes) override;
  void release(void* address) noexcept override;
  void fill(void* to, uint16_t pattern, int64_t count) override;
  void wait() override;
  bool has_queue() const override { return true; }
  void mark(Mark mark) override;
  bool has_started() override;
  double seconds_between_marks() override;

 private:
  std::shared_ptr<void> create(const char* creator, unsigned flags, const char* destroyer) const;

  const VendorApi& api_;
  DeviceFacts facts_;
  std::shared_ptr<void> context_;
  std::shared_ptr<void> stream_;
  std::array<std::shared_ptr<void>, 2> events_;

  Symbol<int(void**, size_t)> allocate_{api_.library(), api_.pick("cuMemAlloc_v2", "hipMalloc")};
  Symbol<int(void*)> release_{api_.library(), api_.pick("cuMemFree_v2", "hipFree")};
  Symbol<int(void*, uint16_t, size_t, Stream)> fill_{api_.library(),
                                                     api_.pick("cuMemsetD16Async", "hipMemsetD16Async")};
  Symbol<int(Stream)> wait_{api_.library(), api_.pick("cuStreamSynchronize", "hipStreamSynchronize")};
  Symbol<int(void*, Stream)> record_{api_.library(), api_.pick("cuEventRecord", "hipEventRecord")};
  Symbol<int(void*)> query_{api_.library(), api_.pick("cuEventQuery", "hipEventQuery")};
  Symbol<int(float*, void*, void*)> elapsed_{api_.library(),
                                             api_.pick("cuEventElapsedTime", "hipEventElapsedTime")};
};

const VendorApi& cuda_api();
const VendorApi& hip_api();
DeviceFacts describe_cuda_device(int ordinal);
DeviceFacts describe_hip_device(int ordinal);
std::string cuda_device_serial();
std::string hip_device_serial();
std::unique_ptr<Driver> open_cuda_driver();
std::unique_ptr<Driver> open_hip_driver();

}  // namespace temper::gpu
