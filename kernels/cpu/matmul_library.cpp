#include "kernels/cpu/matmul_library.h"

namespace temper::cpu {

// Blocks are whole multiples of Eigen's tile, 4 rows by 3 vectors.
LibraryMatmul::LibraryMatmul(const MatmulShape& shape, Sharing sharing, Split split, const Leaves& leaves)
    : partition_(shape, sharing, split, 4, int64_t{3} * leaves.lanes), leaves_(&leaves) {}

void LibraryMatmul::operator()(const MatmulTensors& tensors) const {
  partition_.run(tensors, [&](const MatmulBlock& block, MatmulPartition::Place /*place*/) {
    leaves_->matmul.whole(block);
  });
}

}  // namespace temper::cpu
