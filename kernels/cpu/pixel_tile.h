// The table of addresses through which a register tile reads its rows: the windows of an image
// (conv/windows.h), or the rows of a matrix.
#pragma once

#include <cstdint>

namespace temper::cpu {

struct WindowSegment {
  int64_t offset;  // In elements, from the address in the table.
  int64_t length;
};

struct PixelTile {
  const uintptr_t* windows;  // An address for each pixel.
  // From one segment's addresses to the next's. It is 0 unless a window reaches into the padding; the address
  // for such a segment leads to zeros.
  int64_t step;
  int64_t y_offset;
  int64_t rows;       // 0 after the last tile.
  int64_t pitch = 1;  // Its pixels are so many apart. Only 8-bit tiles take any but 1.
};

}  // namespace temper::cpu
