#include "device/gpu/vendor_driver.h"

namespace temper::gpu {
namespace {

// The values of cuda.h's enumerations.
constexpr int attribute_units = 16;
constexpr int attribute_cache_bytes = 38;
constexpr int attribute_major = 75;
constexpr int attribute_minor = 76;
constexpr int function_max_dynamic_shared = 8;
constexpr int launch_programmatic_serialization = 6;
constexpr int map_uint16 = 1;
constexpr int map_swizzle_128 = 3;
constexpr int map_promote_256 = 3;

// CUlaunchAttribute, whose value is a union of 64 bytes.
struct LaunchAttribute {
  int id;
  alignas(8) std::array<int, 16> value;
};

// CUlaunchConfig.
struct LaunchConfig {
  std::array<unsigned, 3> grid;
  std::array<unsigned, 3> block;
  unsigned shared_bytes;
  Stream stream;
  const LaunchAttribute* attributes;
  unsigned attribute_count;
};

template <class Signature>
Symbol<Signature> cuda_symbol(const char* name) {
  return {cuda_api().library(), name};
}

int cuda_device(int ordinal) {
  int device = 0;
  cuda_api().check(cuda_symbol<int(int*, int)>("cuDeviceGet"), &device, ordinal);
  return device;
}

// The primary context is the one that the CUDA runtime uses, so a caller's pointers and streams work in it.
class PrimaryContext final : public VendorContext {
 public:
  PrimaryContext() : VendorContext(cuda_api()) {
    api().check(cuda_symbol<int(void**, int)>("cuDevicePrimaryCtxRetain"), &handle_, device_);
  }
  ~PrimaryContext() override { release_(device_); }

 private:
  // On a thread that has no context, this one stays current, as the CUDA runtime would leave it.
  Callers enter() const override {
    void* current = nullptr;
    get_current_(&current);
    if (current == handle_) return {};
    set_current_(handle_);
    return {.context = current};
  }

  void leave(Callers callers) const override {
    if (callers.context != nullptr) set_current_(callers.context);
  }

  int device_ = cuda_device(0);
  void* handle_ = nullptr;
  Symbol<int(int)> release_{api().library(), "cuDevicePrimaryCtxRelease_v2"};
  Symbol<int(void**)> get_current_{api().library(), "cuCtxGetCurrent"};
  Symbol<int(void*)> set_current_{api().library(), "cuCtxSetCurrent"};
};

class CudaModule final : public VendorModule {
 public:
  CudaModule(const VendorContext& primary, const std::string& image, const Launch& launch)
      : VendorModule(primary, image, launch.function), launch_(launch) {
    primary.check(cuda_symbol<int(void*, int, int)>("cuFuncSetAttribute"), function(),
                  function_max_dynamic_shared, static_cast<int>(launch.shared_bytes));
  }

  void launch(int64_t grid, std::span<std::byte> arguments, Stream stream) const override {
    static constexpr LaunchAttribute overlap{launch_programmatic_serialization, {1}};
    const LaunchConfig config{.grid = launch_.grid_sizes(grid),
                              .block = launch_.block_sizes(),
                              .shared_bytes = static_cast<unsigned>(launch_.shared_bytes),
                              .stream = stream,
                              .attributes = &overlap,
                              .attribute_count = launch_.overlaps ? 1U : 0U};
    std::array<void*, max_parameters> parameters;
    for (size_t i = 0; i < launch_.offsets.size(); ++i) parameters.at(i) = &arguments[launch_.offsets[i]];
    context().check(start_, &config, function(), parameters.data(), nullptr);
  }

 private:
  Launch launch_;
  Symbol<int(const LaunchConfig*, void*, void**, void**)> start_{cuda_api().library(), "cuLaunchKernelEx"};
};

class CudaDriver final : public VendorDriver {
 public:
  CudaDriver() : VendorDriver(std::make_unique<PrimaryContext>(), describe_cuda_device(0)) {}

  void copy(void* to, const void* from, int64_t bytes) override {
    if (bytes > 0) context().check(copy_, to, from, bytes, stream());
  }

  std::unique_ptr<Module> load(const std::string& image, const Launch& launch) override {
    return std::make_unique<CudaModule>(context(), image, launch);
  }

  void encode(const TileMap& map, const void* tensor, std::byte* to) const override {
    static constexpr std::array<uint32_t, 3> every_element{1, 1, 1};
    context().check(encode_, to, map_uint16, 3U, tensor, map.sizes.data(), map.stride_bytes.data(),
                    map.tile.data(), every_element.data(), 0, map_swizzle_128, map_promote_256, 0);
  }

 private:
  Symbol<int(void*, const void*, size_t, Stream)> copy_{cuda_api().library(), "cuMemcpyAsync"};
  Symbol<int(void*, int, uint32_t, const void*, const uint64_t*, const uint64_t*, const uint32_t*,
             const uint32_t*, int, int, int, int)>
      encode_{cuda_api().library(), "cuTensorMapEncodeTiled"};
};

}  // namespace

const VendorApi& cuda_api() {
  static const VendorApi api(DeviceKind::cuda);
  return api;
}

// A MIG instance has a UUID of its own in this version of the function.
std::string cuda_device_serial() {
  std::string uuid(16, '\0');
  cuda_api().check(cuda_symbol<int(char*, int)>("cuDeviceGetUuid_v2"), uuid.data(), cuda_device(0));
  return uuid;
}

DeviceFacts describe_cuda_device(int ordinal) {
  const VendorApi& api = cuda_api();
  const int device = cuda_device(ordinal);
  const auto attribute = [&](int which) {
    int value = 0;
    api.check(cuda_symbol<int(int*, int, int)>("cuDeviceGetAttribute"), &value, which, device);
    return value;
  };
  std::array<char, 256> name{};
  api.check(cuda_symbol<int(char*, int, int)>("cuDeviceGetName"), name.data(), 255, device);
  int version = 0;
  api.check(cuda_symbol<int(int*)>("cuDriverGetVersion"), &version);
  return {.model = name.data(),
          .arch = fmt::format("sm_{}{}", attribute(attribute_major), attribute(attribute_minor)),
          .units = attribute(attribute_units),
          .cache_bytes = attribute(attribute_cache_bytes),
          .driver = fmt::format("CUDA driver {}.{}", version / 1000, version % 1000 / 10)};
}

std::unique_ptr<Driver> open_cuda_driver() { return std::make_unique<CudaDriver>(); }

}  // namespace temper::gpu
