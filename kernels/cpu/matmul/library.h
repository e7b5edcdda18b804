// A library's single-threaded f32 matrix product, run on a block for each task.
#pragma once

#include "kernels/cpu/matmul/partition.h"

namespace temper::cpu {

class LibraryMatmul {
 public:
  LibraryMatmul(const Matmul& matmul, MatmulMicrokernel whole, const Microkernels& microkernels);

  int64_t workspace_bytes() const { return partition_.workspace.bytes(); }
  void operator()(const Tensors& tensors) const;

 private:
  MatmulPartition partition_;
  MatmulMicrokernel whole_;
};

}  // namespace temper::cpu
