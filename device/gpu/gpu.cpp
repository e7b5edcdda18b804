#include "device/gpu/gpu.h"

#include <atomic>
#include <cstring>
#include <unordered_map>

namespace temper::gpu {
namespace {

void check_aligned(const void* pointer) {
  if (reinterpret_cast<uintptr_t>(pointer) % tensor_alignment != 0)
    reject("a tensor on a GPU must start on a multiple of {} bytes, but one is at {}", tensor_alignment,
           pointer);
}

}  // namespace

std::shared_ptr<std::byte> allocate_shared(const std::shared_ptr<Driver>& driver, int64_t bytes) {
  return {driver->allocate(bytes), [driver](std::byte* address) { driver->release(address); }};
}

Kernel::Kernel(std::shared_ptr<Driver> driver, std::shared_ptr<const Module> module, const Source& source)
    : driver_(std::move(driver)),
      module_(std::move(module)),
      grid_(source.launch.grid),
      sizes_(source.sizes),
      maps_(source.maps) {
  if (source.table.empty()) return;
  table_ = allocate_shared(driver_, std::ssize(source.table));
  driver_->copy(table_.get(), source.table.data(), std::ssize(source.table));
  driver_->wait();
}

void Kernel::launch(std::span<const void* const> inputs, std::span<void* const> outputs, void* workspace,
                    Stream stream) const {
  alignas(tile_map_bytes) std::array<std::byte, max_parameter_bytes> arguments;
  size_t size = maps_.size() * tile_map_bytes + sizes_.size();
  ensure(size + (inputs.size() + outputs.size() + 3) * sizeof(void*) <= arguments.size(),
         "a kernel's arguments fit");
  std::ranges::copy(sizes_, arguments.begin() + std::ssize(maps_) * tile_map_bytes);
  const auto append = [&](const void* pointer) {
    check_aligned(pointer);
    std::memcpy(&arguments[size], static_cast<const void*>(&pointer), sizeof(pointer));
    size += sizeof(pointer);
  };
  for (const void* input : inputs) append(input);
  for (const void* output : outputs) append(output);
  for (const void* other : {workspace, static_cast<void*>(table_.get())}) append(other);
  append(&driver_->bad_index());
  for (size_t i = 0; i < maps_.size(); ++i)
    driver_->encode(maps_[i], inputs[maps_[i].input], &arguments[i * tile_map_bytes]);
  module_->launch(grid_, {arguments.data(), size}, stream);
}

void report_bad_index(Driver& driver) {
  BadIndex& noted = driver.bad_index();
  if (std::atomic_ref(noted.length).load() == 0) return;
  // The kernel may still be running, and would set the flag again.
  driver.wait_for_device();
  const int64_t index = std::atomic_ref(noted.index).load();
  if (const int64_t length = std::atomic_ref(noted.length).exchange(0); length != 0) {
    if (length < 0)
      reject("a kernel on the GPU met a position out of range: it is {}, but must be from 0 to {}", index,
             ~length);
    reject("a kernel on the GPU met an index out of range: it is {}, but must be from {} to {}", index,
           -length, length - 1);
  }
}

std::shared_ptr<const Compiler> Gpu::compiler() const {
  const std::lock_guard lock(mutex_);
  if (!compiler_) compiler_ = parts_.make_compiler();
  return compiler_;
}

// The modules go before their driver does.
struct Gpu::Opened {
  std::unique_ptr<Driver> driver;
  std::unordered_map<std::string, std::shared_ptr<const Module>> modules;  // By their text.
};

std::shared_ptr<Gpu::Opened> Gpu::open() const {
  const std::lock_guard lock(mutex_);
  std::shared_ptr<Opened> opened = opened_.lock();
  if (!opened) opened_ = opened = std::make_shared<Opened>(Opened{parts_.make_driver()});
  return opened;
}

std::shared_ptr<Driver> Gpu::driver() const {
  const std::shared_ptr<Opened> opened = open();
  return {opened, opened->driver.get()};
}

std::string Gpu::image_of(const Source& source) const {
  Binary binary = compile_or_recall(*compiler(), source.text);
  binary.resources.shared_bytes += source.launch.shared_bytes;
  if (parts_.on_compiled) parts_.on_compiled(binary.resources);
  return std::move(binary.image);
}

std::shared_ptr<const Kernel> Gpu::load(const Source& source) const {
  if (source.launch.shared_bytes > traits().shared_bytes || source.launch.threads > max_block_threads) {
    fail("a block of {} threads and {} bytes of shared memory is past the limits of {}",
         source.launch.threads, source.launch.shared_bytes, traits().arch);
  }
  std::shared_ptr<Opened> opened;
  std::shared_ptr<const Module> module;
  if (source.serves_other_sizes) {
    const std::lock_guard lock(mutex_);
    opened = opened_.lock();
    if (opened) {
      if (const auto found = opened->modules.find(source.text); found != opened->modules.end())
        module = found->second;
    }
  }
  if (!module) {
    const std::string image = image_of(source);
    if (!parts_.make_driver) return nullptr;
    opened = open();
    module = opened->driver->load(image, source.launch);
    const std::lock_guard lock(mutex_);
    if (source.serves_other_sizes) opened->modules.try_emplace(source.text, module);
  }
  return std::make_shared<const Kernel>(driver(), module, source);
}

Target without_device(Target target, std::function<void(const Resources&)> on_compiled) {
  const std::shared_ptr<const Gpu> whole = target.gpu;
  target.gpu = std::make_shared<const Gpu>(Gpu::Parts{.traits = whole->traits(),
                                                      .make_compiler = [whole] { return whole->compiler(); },
                                                      .on_compiled = std::move(on_compiled),
                                                      .is_emulated = whole->parts().is_emulated});
  return target;
}

std::optional<DeviceFacts> find_device(DeviceKind vendor) {
  try {
    return describe_device(vendor);
  } catch (const InputError&) {
    return std::nullopt;
  }
}

std::shared_ptr<const Gpu> vendor_gpu(DeviceKind vendor, const std::string& arch, int64_t units) {
  const bool is_native = arch == "native";
  const std::optional<DeviceFacts> here = is_native || units == 0 ? find_device(vendor) : std::nullopt;
  const std::string typical = vendor == DeviceKind::cuda ? "sm_90" : "gfx90a";
  Traits traits = traits_of(vendor, is_native ? (here ? here->arch : typical) : arch, units);
  if (units == 0 && here && here->arch == traits.arch) traits.units = here->units;

  const auto make_driver = [traits] {
    if (const DeviceFacts facts = describe_device(traits.vendor); facts.arch != traits.arch) {
      reject("the target is {}, but this GPU, {}, is {}; leave -arch out, or add --emulate", traits.arch,
             facts.model, facts.arch);
    }
    return open_driver(traits.vendor);
  };
  return std::make_shared<const Gpu>(Gpu::Parts{.traits = traits,
                                                .make_compiler = [traits] { return vendor_compiler(traits); },
                                                .make_driver = make_driver});
}

}  // namespace temper::gpu
