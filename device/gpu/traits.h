// What kernels and their knobs need to know of a GPU. Its architecture says all of it, apart from its size,
// so kernels can be chosen and compiled where there is no device.
#pragma once

#include <cstdint>
#include <string>

#include "device/target.h"

namespace temper::gpu {

constexpr int max_block_threads = 1024;

struct Traits {
  DeviceKind vendor = DeviceKind::cuda;
  std::string arch;    // sm_90, gfx90a.
  int capability = 0;  // NVIDIA's compute capability times ten, and 0 on AMD.
  int warp = 32;
  int64_t units = 0;         // Multiprocessors, or compute units.
  int64_t shared_bytes = 0;  // The most that a block may have.

  // A kernel with more blocks takes several in turn. HIP needs blocks times threads to fit in 32 bits.
  int64_t max_grid = (1 << 22) - 1;
  // Offsets take 32 bits while every tensor is smaller than this, which leaves room for ragged tiles.
  int64_t max_narrow_elements = 1 << 30;

  bool has_mma() const { return capability >= 80; }    // With ldmatrix and cp.async.
  bool has_wgmma() const { return capability == 90; }  // With the tile copy engine.
  bool can_overlap() const { return capability >= 90; }
};

// Rejects a name that is not one of that vendor's. With `units` 0, it takes those of a typical device.
Traits traits_of(DeviceKind vendor, const std::string& arch, int64_t units);

}  // namespace temper::gpu
