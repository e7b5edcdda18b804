#include "kernels/cpu/chain/strided_copy.h"

#include <algorithm>
#include <cstring>

#include "core/system/memory.h"

namespace temper::cpu {
namespace {

// In tiles, so that a transpose uses each cache line that it reads.
template <int64_t Size>
void copy_strided(const Run& run, const std::byte* from, std::byte* to) {
  constexpr int64_t tile = cache_line_bytes / Size;
  for (int64_t first_row = 0; first_row < run.rows; first_row += tile) {
    for (int64_t first = 0; first < run.columns; first += tile) {
      for (int64_t row = first_row; row < std::min(run.rows, first_row + tile); ++row) {
        for (int64_t column = first; column < std::min(run.columns, first + tile); ++column) {
          std::memcpy(to + (row * run.columns + column) * Size,
                      from + (row * run.row_stride + column * run.column_stride) * Size, Size);
        }
      }
    }
  }
}

}  // namespace

void copy_run(const Run& run, const void* input, int64_t size, std::byte* to) {
  const std::byte* const from = static_cast<const std::byte*>(input) + run.offset * size;
  if (run.column_stride == 1) {
    for (int64_t row = 0; row < run.rows; ++row) {
      std::memcpy(to + row * run.columns * size, from + row * run.row_stride * size, run.columns * size);
    }
  } else if (size <= 2) {
    (size == 1 ? copy_strided<1> : copy_strided<2>)(run, from, to);
  } else {
    (size == 4 ? copy_strided<4> : copy_strided<8>)(run, from, to);
  }
}

}  // namespace temper::cpu
