// What CUDA's driver API and HIP have in common, which is all but describing a device and launching on it.
#pragma once

#include "device/gpu/vendor_context.h"

namespace temper::gpu {

class VendorModule : public Module {
 public:
  VendorModule(const VendorContext& context, const std::string& image, const std::string& function);

  std::span<std::byte> variable(const std::string& symbol) const override;

 protected:
  const VendorContext& context() const { return context_; }
  void* function() const { return function_; }

 private:
  const VendorContext& context_;
  std::shared_ptr<void> module_;
  void* function_ = nullptr;
};

class VendorDriver : public Driver {
 public:
  VendorDriver(std::unique_ptr<VendorContext> context, DeviceFacts facts);

  const DeviceFacts& facts() const override { return facts_; }
  double free_bytes() const override;
  Stream stream() const override { return stream_.get(); }
  BadIndex& bad_index() override { return *static_cast<BadIndex*>(bad_index_.get()); }
  void with_device_current(FunctionRef<void()> body) const override { context_->with_current(body); }
  std::byte* allocate(int64_t bytes) override;
  void release(void* address) noexcept override;
  void fill(void* to, uint16_t pattern, int64_t count) override;
  void wait_for(Stream stream) override;
  void wait_for_device() override;
  bool has_queue() const override { return true; }
  void mark(Mark mark) override;
  bool has_started() override;
  double seconds_between_marks() override;

 protected:
  const VendorContext& context() const { return *context_; }

 private:
  std::shared_ptr<void> create(const char* creator, unsigned flags, const char* destroyer) const;

  std::unique_ptr<VendorContext> context_;
  const VendorApi& api_ = context_->api();
  DeviceFacts facts_;
  std::shared_ptr<void> bad_index_;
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

DeviceFacts describe_cuda_device(int ordinal);
DeviceFacts describe_hip_device(int ordinal);
std::string cuda_device_serial();
std::string hip_device_serial();
std::unique_ptr<Driver> open_cuda_driver();
std::unique_ptr<Driver> open_hip_driver();

}  // namespace temper::gpu
