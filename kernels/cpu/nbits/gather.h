// Takes rows from a table that is quantised in blocks, and dequantises them.
#pragma once

#include "kernels/cpu/tensors.h"
#include "kernels/shapes/nbits.h"

namespace temper::cpu {

class QuantizedGather {
 public:
  QuantizedGather(const GatherQuantizedShape& shape, const Program& after, Sharing sharing,
                  const Microkernels& microkernels);

  static int64_t workspace_bytes() { return 0; }
  void operator()(const Tensors& tensors) const;

  // Whether they are all in range.
  bool accepts_indices(const void* indices) const;

 private:
  int64_t line_of(const void* indices, int64_t row) const;
  float parameter(const void* parameters, DType dtype, int64_t index) const;
  void dequantize(Inputs inputs, int64_t line, int64_t first, int64_t count, float* to) const;

  GatherQuantizedShape shape_;
  Chain after_;
  Sharing sharing_;
  const ChainMicrokernels* chain_;
};

}  // namespace temper::cpu
