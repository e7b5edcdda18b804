// The matrix product for a few rows. Each element of B is used only that many times, so memory sets the pace
// and packing could not pay: B is read once, where it lies. It serves a few columns too, which would leave a
// tile's lanes idle.
#pragma once

#include "kernels/cpu/matmul/partition.h"

namespace temper::cpu {

struct StreamingMatmulKnobs {
  int64_t streams;         // Stored rows of B that are read side by side.
  int64_t prefetch_bytes;  // How far ahead in each; 0 for none.
};

class StreamingMatmul {
 public:
  // Needs A contiguous along K. So must B be, unless it is f32.
  StreamingMatmul(const Matmul& matmul, const StreamingMatmulKnobs& knobs, const Microkernels& microkernels);

  int64_t workspace_bytes() const { return partition_.workspace.bytes(); }
  void operator()(const Tensors& tensors) const;

 private:
  MatmulPartition partition_;
  StreamingMatmulKnobs knobs_;
  const MatmulMicrokernels* microkernels_;
};

}  // namespace temper::cpu
