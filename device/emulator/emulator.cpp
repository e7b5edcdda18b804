#include "device/emulator/emulator.h"

#include <dlfcn.h>

#include <algorithm>
#include <chrono>
#include <cstring>

#include "core/system/file.h"
#include "core/system/host.h"
#include "device/emulator/machine.h"

namespace temper::emulate {
namespace {

// Caches are not emulated. This only sizes what is made to be larger than one.
constexpr int64_t nominal_cache_bytes = 64 << 10;

class EmulatedModule final : public gpu::Module {
 public:
  EmulatedModule(GlobalMemory& memory, const std::string& image, const gpu::Launch& launch, int warp)
      : memory_(memory), launch_(launch), warp_(warp), file_(image) {
    library_ = dlopen(file_.path().c_str(), RTLD_NOW | RTLD_LOCAL);
    if (library_ == nullptr) fail("can't load an emulated kernel: {}", dlerror());
  }
  EmulatedModule(const EmulatedModule&) = delete;
  EmulatedModule& operator=(const EmulatedModule&) = delete;
  ~EmulatedModule() override { dlclose(library_); }

  void launch(int64_t grid, std::span<std::byte> arguments, Stream /*stream*/) const override {
    static std::mutex one_at_a_time;
    const std::lock_guard lock(one_at_a_time);
    gpu::Launch launch = launch_;
    launch.grid = grid;
    Machine(memory_, launch, warp_)
        .run(reinterpret_cast<Entry*>(dlsym(library_, "temper_entry")), arguments.data());
  }

  std::span<std::byte> variable(const std::string& symbol) const override {
    const auto* const found = static_cast<const Variable*>(dlsym(library_, symbol.c_str()));
    if (found == nullptr) throw gpu::DeviceError("the kernel has no variable " + symbol);
    return {static_cast<std::byte*>(const_cast<void*>(found->address)), found->bytes};
  }

 private:
  GlobalMemory& memory_;
  gpu::Launch launch_;
  int warp_;
  MemoryFile file_;  // While it is open, no other kernel can have its path.
  void* library_;
};

class EmulatedDriver final : public gpu::Driver {
 public:
  explicit EmulatedDriver(const gpu::Traits& traits)
      : warp_(traits.warp), facts_{"emulator", traits.arch, traits.units, nominal_cache_bytes, "none"} {}

  const gpu::DeviceFacts& facts() const override { return facts_; }
  double free_bytes() const override { return host::free_bytes() / 2; }
  Stream stream() const override { return nullptr; }
  gpu::BadIndex& bad_index() override { return *bad_index_; }

  std::byte* allocate(int64_t bytes) override { return memory_.allocate(bytes); }
  void release(void* address) noexcept override { memory_.release(address); }
  void forbid_writes(void* address) override { memory_.forbid_writes(address); }
  void copy(void* to, const void* from, int64_t bytes) override { std::memcpy(to, from, bytes); }
  void fill(void* to, uint16_t pattern, int64_t count) override {
    std::fill_n(static_cast<uint16_t*>(to), count, pattern);
  }
  void wait_for(Stream /*stream*/) override { memory_.settle(); }
  void wait_for_device() override { memory_.settle(); }

  std::unique_ptr<gpu::Module> load(const std::string& image, const gpu::Launch& launch) override {
    return std::make_unique<EmulatedModule>(memory_, image, launch, warp_);
  }

  // With the limits that cuTensorMapEncodeTiled documents.
  void encode(const gpu::TileMap& map, const void* tensor, std::byte* to) const override {
    const auto is_size = [](uint64_t size) { return size >= 1 && size <= uint64_t{1} << 32; };
    const auto is_stride = [](uint64_t bytes) { return bytes % 16 == 0 && bytes < uint64_t{1} << 40; };
    if (!std::ranges::all_of(map.sizes, is_size) || !std::ranges::all_of(map.stride_bytes, is_stride) ||
        map.tile[0] != 64 || map.tile[1] > 256 || map.tile[2] != 1) {
      throw gpu::DeviceError("a tile map is past the limits of the copy engine");
    }
    const EncodedMap encoded{static_cast<const std::byte*>(tensor), map};
    static_assert(sizeof(encoded) <= gpu::tile_map_bytes);
    std::memcpy(to, &encoded, sizeof(encoded));
  }

  bool has_queue() const override { return false; }
  void mark(gpu::Mark mark) override {
    marks_.at(static_cast<size_t>(mark)) = std::chrono::steady_clock::now();
  }
  bool has_started() override { return true; }
  double seconds_between_marks() override {
    return std::chrono::duration<double>(marks_[1] - marks_[0]).count();
  }

 private:
  int warp_;
  gpu::DeviceFacts facts_;
  GlobalMemory memory_;
  gpu::BadIndex* bad_index_ = new (memory_.allocate(sizeof(gpu::BadIndex))) gpu::BadIndex{};
  std::array<std::chrono::steady_clock::time_point, 2> marks_{};
};

}  // namespace

std::unique_ptr<gpu::Driver> emulated_driver(const gpu::Traits& traits) {
  return std::make_unique<EmulatedDriver>(traits);
}

std::shared_ptr<const gpu::Gpu> emulated_gpu(const gpu::Traits& traits) {
  return std::make_shared<const gpu::Gpu>(
      gpu::Gpu::Parts{.traits = traits,
                      .make_compiler = host_compiler,
                      .make_driver = [traits] { return emulated_driver(traits); },
                      .is_emulated = true});
}

Target emulated(Target target) {
  if (!target.gpu)
    reject("--emulate is for a GPU target, such as --target \"cuda -arch=sm_90\", and not {}", target.kind);
  target.gpu = emulated_gpu(target.gpu->traits());
  return target;
}

}  // namespace temper::emulate
