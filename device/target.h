// What to choose kernels for: `x86 -isa=avx2`, `cuda -arch=sm_90`, `generic`.
// A target is always an argument, never ambient, and need not be this machine.
#pragma once

#include <memory>

#include "core/option.h"
#include "core/system/processor.h"

namespace temper::gpu {
class Gpu;
}

namespace temper::inline device {

enum class DeviceKind : uint8_t { cpu, cuda, rocm };

std::string_view name_of(DeviceKind kind);

// Whether a call finds its tensors where the previous call left them, or only in memory.
enum class Cache : uint8_t { warm, cold };

std::string_view name_of(Cache cache);
Cache parse_cache(std::string_view text);

struct TargetKind {
  std::string name;
  std::string summary;
  DeviceKind device = DeviceKind::cpu;
  Names keys;  // What generic functions dispatch on, most specific first.
  std::vector<Option> options;
};

// Options that describe a processor default to the host's.
std::vector<TargetKind> target_kinds();

struct Target {
  std::string kind;
  DeviceKind device = DeviceKind::cpu;
  Names keys;
  Values options;
  int threads = 1;  // The most that a plan may use. With a GPU, they compile its kernels and check them.
  Cache cache = Cache::warm;
  std::shared_ptr<const gpu::Gpu> gpu;  // Null for a CPU.

  // Parses back to the same kind and options on any machine.
  std::string text() const;
};

// Empty text means the host: x86 with its widest instruction set, or generic without AVX2.
Target parse_target(std::string_view text, int threads);

}  // namespace temper::inline device
