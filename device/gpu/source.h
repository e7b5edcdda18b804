// A GPU kernel as text, with all that it takes to launch it. Knobs and fixed sizes are constants in the text.
// Its only parameter is a struct: the tile maps, the sizes that vary from call to call, and then pointers to
// the inputs, the outputs, the workspace, the table and the driver's BadIndex.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

namespace temper::gpu {

constexpr const char* kernel_name = "temper_kernel";

// Every tensor must start on a multiple of this, the size of the widest access.
constexpr int64_t tensor_alignment = 16;

constexpr int64_t tile_map_bytes = 128;
constexpr size_t max_parameters = 64;
constexpr size_t max_parameter_bytes = 4096;  // Of a kernel, on both vendors' devices.

struct Launch {
  int64_t grid = 1;
  int64_t threads = 1;
  int64_t shared_bytes = 0;
  bool overlaps = false;  // It may start before the kernel ahead of it ends, and waits for that one itself.

  // A user's kernel has its own name and parameters, and may have more axes. `grid` and `threads` count all.
  std::string function = kernel_name;
  std::vector<int> offsets{0};  // Of each parameter, among the bytes of the arguments.
  std::array<unsigned, 2> grid_yz{1, 1};
  std::array<unsigned, 2> block_yz{1, 1};

  std::array<unsigned, 3> grid_sizes(int64_t blocks) const { return sizes_of(blocks, grid_yz); }
  std::array<unsigned, 3> block_sizes() const { return sizes_of(threads, block_yz); }
  static std::array<unsigned, 3> sizes_of(int64_t all, std::array<unsigned, 2> yz) {
    return {static_cast<unsigned>(all / yz[0] / yz[1]), yz[0], yz[1]};
  }
};

// How Hopper's copy engine sees an input of 16-bit elements. The first axis is contiguous. A tile arrives
// with the 128-byte swizzle, and with zeros for whatever lies outside.
struct TileMap {
  int input = 0;
  std::array<uint64_t, 3> sizes{};
  std::array<uint64_t, 2> stride_bytes{};
  std::array<uint32_t, 3> tile{};
};

struct Source {
  std::string text;
  Launch launch;
  std::vector<TileMap> maps;
  std::vector<std::byte> table;     // Constants that are kept in the device's memory.
  std::vector<std::byte> sizes;     // Those among its arguments, filled up to a multiple of a pointer's size.
  bool serves_other_sizes = false;  // The same text will come again, with other sizes and another grid.
};

}  // namespace temper::gpu
