#include "device/gpu/traits.h"

#include "core/error.h"

namespace temper::gpu {
namespace {

// From the CUDA programming guide's table of compute capabilities.
int64_t shared_kib(int capability) {
  if (capability == 80 || capability == 87) return 163;
  if (capability >= 90 && capability < 120) return 227;
  return capability >= 80 ? 99 : 64;
}

Traits nvidia_traits(const std::string& arch) {
  std::string name = arch;
  if (name.ends_with('a')) name.pop_back();  // The same device, with instructions that later ones lack.
  const auto number = name.starts_with("sm_") ? to_integer(name.substr(3)) : std::nullopt;
  if (!number || *number < 70 || *number > 999)
    reject("arch is {}, but must be sm_70 or later, such as sm_80 or sm_90", quote(arch));
  const auto capability = static_cast<int>(*number);
  return {.arch = fmt::format("sm_{}", capability),
          .capability = capability,
          .units = capability >= 90 ? 132 : 108,
          .shared_bytes = shared_kib(capability) * 1024};
}

// A name is gfx, a generation, and two hexadecimal digits. Generation 9 has warps of 64.
Traits amd_traits(const std::string& arch) {
  const bool is_name = arch.starts_with("gfx") && arch.size() >= 6 && arch.size() <= 7 &&
                       arch.find_first_not_of("0123456789abcdef", 3) == std::string::npos;
  const int64_t generation = is_name ? to_integer(arch.substr(3, arch.size() - 5)).value_or(0) : 0;
  if (generation < 9)
    reject("arch is {}, but must be gfx900 or later, such as gfx90a, gfx942 or gfx1030", quote(arch));
  return {.vendor = DeviceKind::rocm,
          .arch = arch,
          .warp = generation == 9 ? 64 : 32,
          .units = generation == 9 ? 104 : 40,
          .shared_bytes = 64 << 10};
}

}  // namespace

Traits traits_of(DeviceKind vendor, const std::string& arch, int64_t units) {
  Traits traits = vendor == DeviceKind::cuda ? nvidia_traits(arch) : amd_traits(arch);
  if (units != 0) traits.units = units;
  return traits;
}

}  // namespace temper::gpu
