// A library's single-threaded matrix product, run on a block for each task.
#pragma once

#include "kernels/cpu/matmul_partition.h"

namespace temper::cpu {

class LibraryMatmul {
 public:
  LibraryMatmul(const MatmulShape& shape, Sharing sharing, Split split, const Leaves& leaves);

  void operator()(const MatmulTensors& tensors) const;

 private:
  MatmulPartition partition_;
  const Leaves* leaves_;
};

}  // namespace temper::cpu
