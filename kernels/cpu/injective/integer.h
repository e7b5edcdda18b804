// An elementwise program on integers, which f32 could not hold. It computes in 64 bits, and keeps the low
// ones. A call may give one extent: how many elements to compute.
#pragma once

#include "kernels/cpu/tensors.h"

namespace temper::cpu {

class IntegerElementwise {
 public:
  IntegerElementwise(Program program, Sharing sharing);

  static int64_t workspace_bytes() { return 0; }
  void operator()(const Tensors& tensors) const;

 private:
  void fetch(const Tensors& tensors, int input, int64_t at, std::span<int64_t> values) const;

  Program program_;
  Sharing sharing_;
  std::vector<Shape> strides_;
};

}  // namespace temper::cpu
