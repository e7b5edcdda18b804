#include "device/gpu/vendor_driver.h"

#include <cstdlib>

#include "device/gpu/vendor_libraries.h"

namespace temper::gpu {
namespace {

// These have the same values in both libraries.
constexpr int status_out_of_memory = 2;
constexpr int status_not_ready = 600;
constexpr unsigned non_blocking_stream = 1;
constexpr unsigned host_memory_for_kernels = 2;  // They then reach it at the host's own address.

// Or else the host may not see what an AMD GPU writes until it waits. NVIDIA's needs no flag for that.
constexpr unsigned hip_coherent = 0x40000000;

SharedLibrary driver_library(DeviceKind vendor) {
  if (vendor == DeviceKind::cuda) return {{"libcuda.so.1"}, "cuInit"};
  return {{"libamdhip64.so.7", "libamdhip64.so.6", "libamdhip64.so.5"}, "hipInit", toolkit_folders(vendor)};
}

}  // namespace

int count_devices(DeviceKind vendor) {
  return (vendor == DeviceKind::cuda ? cuda_api() : hip_api()).devices();
}

DeviceFacts describe_device(DeviceKind vendor, int ordinal) {
  return vendor == DeviceKind::cuda ? describe_cuda_device(ordinal) : describe_hip_device(ordinal);
}

std::string device_serial(DeviceKind vendor) {
  return vendor == DeviceKind::cuda ? cuda_device_serial() : hip_device_serial();
}

// Ordinals count within the list that this process was given. HIP heeds CUDA's where it has none of its own.
std::pair<std::string, std::string> showing_only(DeviceKind vendor, int ordinal) {
  constexpr const char* cuda = "CUDA_VISIBLE_DEVICES";
  const char* variable = vendor == DeviceKind::cuda ? cuda : "HIP_VISIBLE_DEVICES";
  for (const char* source : {variable, cuda}) {
    const char* list = std::getenv(source);
    if (list == nullptr) continue;
    if (const Names shown = split(list, ","); *list != '\0' && ordinal < std::ssize(shown))
      return {variable, shown[ordinal]};
  }
  return {variable, std::to_string(ordinal)};
}

std::unique_ptr<Driver> open_driver(DeviceKind vendor) {
  return vendor == DeviceKind::cuda ? open_cuda_driver() : open_hip_driver();
}

VendorApi::VendorApi(DeviceKind vendor) : vendor_(vendor), library_(driver_library(vendor)) {
  const auto refuse = [&](const std::string& cause) {
    reject("no {} GPU can be used: {}. Without one, verify and run take --emulate", pick("NVIDIA", "AMD"),
           cause);
  };
  if (!library_.is_loaded())
    refuse(fmt::format("{} ({}) is not installed", pick("the driver", "the HIP runtime"),
                       library_.looked_for()));
  int status = Symbol<int(unsigned)>(library_, pick("cuInit", "hipInit"))(0U);
  if (status == 0)
    status = Symbol<int(int*)>(library_, pick("cuDeviceGetCount", "hipGetDeviceCount"))(&devices_);
  if (status != 0 || devices_ == 0)
    refuse("the driver finds no device" + (status != 0 ? " (" + error_text(status) + ")" : ""));
}

std::string VendorApi::error_text(int status) const {
  const char* name = nullptr;
  if (vendor_ == DeviceKind::cuda) {
    Symbol<int(int, const char**)>(library_, "cuGetErrorName")(status, &name);
  } else {
    name = Symbol<const char*(int)>(library_, "hipGetErrorName")(status);
  }
  return fmt::format("error {}, {}", status, name != nullptr ? name : "unknown");
}

void VendorApi::check_status(const std::string& function, int status) const {
  if (status != 0) throw DeviceError(fmt::format("{} gave {}", function, error_text(status)));
}

VendorDriver::VendorDriver(std::unique_ptr<VendorContext> context, DeviceFacts facts)
    : context_(std::move(context)), facts_(std::move(facts)) {
  stream_ = create(api_.pick("cuStreamCreate", "hipStreamCreateWithFlags"), non_blocking_stream,
                   api_.pick("cuStreamDestroy_v2", "hipStreamDestroy"));
  for (std::shared_ptr<void>& event : events_) {
    event = create(api_.pick("cuEventCreate", "hipEventCreateWithFlags"), 0,
                   api_.pick("cuEventDestroy_v2", "hipEventDestroy"));
  }
  void* memory = nullptr;
  context_->check(
      Symbol<int(void**, size_t, unsigned)>(api_.library(), api_.pick("cuMemHostAlloc", "hipHostMalloc")),
      &memory, sizeof(BadIndex), host_memory_for_kernels | api_.pick(0U, hip_coherent));
  bad_index_ = context_->own(new (memory) BadIndex{}, api_.pick("cuMemFreeHost", "hipHostFree"));
}

std::shared_ptr<void> VendorDriver::create(const char* creator, unsigned flags, const char* destroyer) const {
  void* handle = nullptr;
  context_->check(Symbol<int(void**, unsigned)>(api_.library(), creator), &handle, flags);
  return context_->own(handle, destroyer);
}

double VendorDriver::free_bytes() const {
  size_t free = 0;
  size_t total = 0;
  context_->check(
      Symbol<int(size_t*, size_t*)>(api_.library(), api_.pick("cuMemGetInfo_v2", "hipMemGetInfo")), &free,
      &total);
  return static_cast<double>(free);
}

std::byte* VendorDriver::allocate(int64_t bytes) {
  void* address = nullptr;
  const int status = context_->with_current([&] { return allocate_(&address, std::max<int64_t>(bytes, 1)); });
  if (status == status_out_of_memory) throw OutOfMemory(static_cast<double>(bytes));
  api_.check_status(allocate_.name(), status);
  return static_cast<std::byte*>(address);
}

void VendorDriver::release(void* address) noexcept {
  context_->with_current([&] { release_(address); });
}

void VendorDriver::fill(void* to, uint16_t pattern, int64_t count) {
  if (count > 0) context_->check(fill_, to, pattern, count, stream());
}

void VendorDriver::wait_for(Stream stream) { context_->check(wait_, stream); }

void VendorDriver::wait_for_device() {
  context_->check(Symbol<int()>(api_.library(), api_.pick("cuCtxSynchronize", "hipDeviceSynchronize")));
}

void VendorDriver::mark(Mark mark) {
  context_->check(record_, events_.at(static_cast<size_t>(mark)).get(), stream());
}

bool VendorDriver::has_started() {
  const int status = context_->with_current([&] { return query_(events_[0].get()); });
  if (status != status_not_ready) api_.check_status(query_.name(), status);
  return status == 0;
}

double VendorDriver::seconds_between_marks() {
  float milliseconds = 0;
  context_->check(elapsed_, &milliseconds, events_[0].get(), events_[1].get());
  return milliseconds * 1e-3;
}

VendorModule::VendorModule(const VendorContext& context, const std::string& image,
                           const std::string& function)
    : context_(context) {
  const VendorApi& api = context.api();
  void* loaded = nullptr;
  context.check(
      Symbol<int(void**, const void*)>(api.library(), api.pick("cuModuleLoadData", "hipModuleLoadData")),
      &loaded, image.data());
  module_ = context.own(loaded, api.pick("cuModuleUnload", "hipModuleUnload"));
  context.check(Symbol<int(void**, void*, const char*)>(
                    api.library(), api.pick("cuModuleGetFunction", "hipModuleGetFunction")),
                &function_, loaded, function.c_str());
}

std::span<std::byte> VendorModule::variable(const std::string& symbol) const {
  const VendorApi& api = context_.api();
  std::byte* address = nullptr;
  size_t bytes = 0;
  context_.check(Symbol<int(std::byte**, size_t*, void*, const char*)>(
                     api.library(), api.pick("cuModuleGetGlobal_v2", "hipModuleGetGlobal")),
                 &address, &bytes, module_.get(), symbol.c_str());
  return {address, bytes};
}

}  // namespace temper::gpu
