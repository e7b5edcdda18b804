#include "kernels/cpu/matmul/library.h"

#include <algorithm>

namespace temper::cpu {

// Libraries add in blocks too, but not in their kernels for small or narrow matrices.
constexpr int64_t longest_library_sum = 4096;

// Blocks are whole multiples of the usual tile, 4 rows by 3 vectors.
LibraryMatmul::LibraryMatmul(const Matmul& matmul, MatmulMicrokernel whole, const Microkernels& microkernels)
    : partition_(matmul,
                 {.row_step = 4,
                  .column_step = int64_t{3} * microkernels.lanes,
                  .wide_a = true,
                  .longest_sum = longest_library_sum},
                 microkernels),
      whole_(whole) {}

void LibraryMatmul::operator()(const Tensors& tensors) const {
  partition_.run(tensors, [&](MatmulBlock block, MatmulPartition::Place /*place*/) {
    block.accumulate = block.bias != nullptr || block.depth == 0;
    for (int64_t row = 0; block.accumulate && row < block.rows; ++row) {
      float* const y = block.y + row * block.y_stride;
      block.bias != nullptr ? std::copy_n(block.bias, block.columns, y) : std::fill_n(y, block.columns, 0.0F);
    }
    if (block.depth > 0) whole_(block);
  });
}

}  // namespace temper::cpu
