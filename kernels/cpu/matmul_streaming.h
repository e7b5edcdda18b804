// The matrix product for a few rows. Each element of B is used only that many times, so memory sets the pace
// and packing could not pay: B is read once, where it lies.
#pragma once

#include "kernels/cpu/matmul_partition.h"

namespace temper::cpu {

struct StreamingMatmulKnobs {
  int64_t streams;         // Stored rows of B that are read side by side.
  int64_t prefetch_bytes;  // How far ahead in each; 0 for none.
  Sharing sharing;
};

class StreamingMatmul {
 public:
  // Needs m <= max_streaming_rows, and A contiguous along K.
  StreamingMatmul(const MatmulShape& shape, const StreamingMatmulKnobs& knobs, const Leaves& leaves);

  void operator()(const MatmulTensors& tensors) const;

 private:
  MatmulPartition partition_;
  StreamingMatmulKnobs knobs_;
  const Leaves* leaves_;
};

}  // namespace temper::cpu
