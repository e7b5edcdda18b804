#include "device/gpu/vendor_driver.h"

namespace temper::gpu {
namespace {

constexpr int copy_by_address = 4;  // hipMemcpyDefault.

// HIP 5's hipDeviceProp_t. Later versions keep it for the function that has no suffix, and give the new one
// other names.
struct HipProperties {
  std::array<char, 256> name;
  std::array<std::byte, 80> skipped;
  int units;
  int cache_bytes;
  std::array<std::byte, 52> also_skipped;
  std::array<char, 256> arch;  // With its features: gfx90a:sramecc+:xnack-.
  std::array<int64_t, 256> room_for_the_rest;
};

class FirstHipDevice final : public VendorContext {
 public:
  FirstHipDevice() : VendorContext(hip_api()) {}

 private:
  Callers enter() const override {
    int current = 0;
    get_device_(&current);
    if (current != 0) set_device_(0);
    return {.device = current};
  }

  void leave(Callers callers) const override {
    if (callers.device != 0) set_device_(callers.device);
  }

  Symbol<int(int*)> get_device_{api().library(), "hipGetDevice"};
  Symbol<int(int)> set_device_{api().library(), "hipSetDevice"};
};

class HipModule final : public VendorModule {
 public:
  HipModule(const VendorContext& device, const std::string& image, const Launch& launch)
      : VendorModule(device, image, launch.function), launch_(launch) {}

  // HIP 5 takes arguments only as a list of marked entries: 1 the bytes, 2 their size, 3 the end.
  void launch(int64_t grid, std::span<std::byte> arguments, Stream stream) const override {
    size_t size = arguments.size();
    std::array<uintptr_t, 5> extra{1, reinterpret_cast<uintptr_t>(arguments.data()), 2,
                                   reinterpret_cast<uintptr_t>(&size), 3};
    const auto blocks = launch_.grid_sizes(grid);
    const auto block = launch_.block_sizes();
    context().check(start_, function(), blocks[0], blocks[1], blocks[2], block[0], block[1], block[2],
                    launch_.shared_bytes, stream, nullptr, extra.data());
  }

 private:
  Launch launch_;
  Symbol<int(void*, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, Stream, void**,
             uintptr_t*)>
      start_{hip_api().library(), "hipModuleLaunchKernel"};
};

class HipDriver final : public VendorDriver {
 public:
  HipDriver() : VendorDriver(std::make_unique<FirstHipDevice>(), describe_hip_device(0)) {}

  void copy(void* to, const void* from, int64_t bytes) override {
    if (bytes > 0) context().check(copy_, to, from, bytes, copy_by_address, stream());
  }

  std::unique_ptr<Module> load(const std::string& image, const Launch& launch) override {
    return std::make_unique<HipModule>(context(), image, launch);
  }

  void encode(const TileMap& /*map*/, const void* /*tensor*/, std::byte* /*to*/) const override {
    broken_invariant("only NVIDIA's kernels have tile maps");
  }

 private:
  Symbol<int(void*, const void*, size_t, int, Stream)> copy_{hip_api().library(), "hipMemcpyAsync"};
};

}  // namespace

const VendorApi& hip_api() {
  static const VendorApi api(DeviceKind::rocm);
  return api;
}

// Its place on the PCI bus, since not every AMD device has a UUID.
std::string hip_device_serial() {
  std::array<char, 64> place{};
  hip_api().check(Symbol<int(char*, int, int)>(hip_api().library(), "hipDeviceGetPCIBusId"), place.data(), 63,
                  0);
  return place.data();
}

DeviceFacts describe_hip_device(int ordinal) {
  const VendorApi& api = hip_api();
  HipProperties properties{};
  api.check(Symbol<int(HipProperties*, int)>(api.library(), "hipGetDeviceProperties"), &properties, ordinal);
  int version = 0;
  api.check(Symbol<int(int*)>(api.library(), "hipRuntimeGetVersion"), &version);
  const std::string arch = split(properties.arch.data(), ":").front();
  return {.model = properties.name.front() != '\0' ? properties.name.data() : "AMD " + arch,
          .arch = arch,
          .units = properties.units,
          // HIP doesn't report the Infinity Cache, which lies behind the L2 and has up to 256 MiB.
          .cache_bytes = arch.starts_with("gfx90") ? properties.cache_bytes : 256 << 20,
          .driver = fmt::format("HIP {}.{}", version / 10'000'000, version / 100'000 % 100)};
}

std::unique_ptr<Driver> open_hip_driver() { return std::make_unique<HipDriver>(); }

}  // namespace temper::gpu
