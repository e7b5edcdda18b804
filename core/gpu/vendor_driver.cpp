#include "core/gpu/vendor_driver.h"

#include <cstdlib>

namespace temper::gpu {
namespace {

// These have the same values in both libraries.
constexpr int status_out_of_memory = 2;
constexpr int status_not_ready = 600;
constexpr unsigned non_blocking_stream = 1;

SharedLibrary driver_library(DeviceKind vendor) {
  if (vendor == DeviceKind::cuda) return {{"libcuda.so.1"}, "cuInit"};
  return {{"libamdhip64.so.7", "libamdhip64.so.6", "libamdhip64.so.5"}, "hipInit", toolkit_folders(vendor)};
}

}  // namespace

Names toolkit_folders(DeviceKind vendor) {
  const bool cuda = vendor == DeviceKind::cuda;
  Names folders;
  for (const char* variable : {cuda ? "CUDA_PATH" : "ROCM_PATH", cuda ? "CUDA_HOME" : "HIP_PATH"}) {
    const char* root = std::getenv(variable);
    if (root == nullptr) continue;
    for (const char* folder : {"/lib64", "/lib"}) folders.push_back(root + std::string(folder));
  }
  if (folders.empty()) folders.emplace_back(cuda ? "/usr/local/cuda/lib64" : "/opt/rocm/lib");
  return folders;
}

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

VendorDriver::VendorDriver(const VendorApi& api, DeviceFacts facts, std::shared_ptr<void> context)
    : api_(api), facts_(std::move(facts)), context_(std::move(context)) {
  stream_ = create(api.pick("cuStreamCreate", "hipStreamCreateWithFlags"), non_blocking_stream,
                   api.pick("cuStreamDestroy_v2", "hipStreamDestroy"));
  for (std::shared_ptr<void>& event : events_) {
    event = create(api.pick("cuEventCreate", "hipEventCreateWithFlags"), 0,
                   api.pick("cuEventDestroy_v2", "hipEventDestroy"));
  }
}

std::shared_ptr<void> VendorDriver::create(const char* creator, unsigned flags, const char* destroyer) const {
  void* handle = nullptr;
  api_.check(Symbol<int(void**, unsigned)>(api_.library(), creator), &handle, flags);
  return {handle, Symbol<int(void*)>(api_.library(), destroyer)};
}

double VendorDriver::free_bytes() const {
  size_t free = 0;
  size_t total = 0;
  api_.check(Symbol<int(size_t*, size_t*)>(api_.library(), api_.pick("cuMemGetInfo_v2", "hipMemGetInfo")),
             &free, &total);
  return static_cast<double>(free);
}

std::byte* VendorDriver::allocate(int64_t bytes) {
  void* address = nullptr;
  const int status = allocate_(&address, std::max<int64_t>(bytes, 1));
  if (status == status_out_of_memory) throw OutOfMemory(static_cast<double>(bytes));
  api_.check_status(allocate_.name(), status);
  return static_cast<std::byte*>(address);
}

void VendorDriver::release(void* address) noexcept { release_(address); }

void VendorDriver::fill(void* to, uint16_t pattern, int64_t count) {
  if (count > 0) api_.check(fill_, to, pattern, count, stream());
}

void VendorDriver::wait() { api_.check(wait_, stream()); }

void VendorDriver::mark(Mark mark) {
  api_.check(record_, events_.at(static_cast<size_t>(mark)).get(), stream());
}

bool VendorDriver::has_started() {
  const int status = query_(events_[0].get());
  if (status != status_not_ready) api_.check_status(query_.name(), status);
  return status == 0;
}

double VendorDriver::seconds_between_marks() {
  float milliseconds = 0;
  api_.check(elapsed_, &milliseconds, events_[0].get(), events_[1].get());
  return milliseconds * 1e-3;
}

VendorModule::VendorModule(const VendorApi& api, const std::string& image, const std::string& function)
    : api_(api) {
  const SharedLibrary& library = api.library();
  void* loaded = nullptr;
  api.check(Symbol<int(void**, const void*)>(library, api.pick("cuModuleLoadData", "hipModuleLoadData")),
            &loaded, image.data());
  module_ = {loaded, Symbol<int(void*)>(library, api.pick("cuModuleUnload", "hipModuleUnload"))};
  api.check(Symbol<int(void**, void*, const char*)>(library,
                                                    api.pick("cuModuleGetFunction", "hipModuleGetFunction")),
            &function_, loaded, function.c_str());
}

std::span<std::byte> VendorModule::variable(const std::string& symbol) const {
  std::byte* address = nullptr;
  size_t bytes = 0;
  api_.check(Symbol<int(std::byte**, size_t*, void*, const char*)>(
                 api_.library(), api_.pick("cuModuleGetGlobal_v2", "hipModuleGetGlobal")),
             &address, &bytes, module_.get(), symbol.c_str());
  return {address, bytes};
}

}  // namespace temper::gpu
