// A program over a whole tensor.
#pragma once

#include "kernels/cpu/tensors.h"

namespace temper::cpu {

class Elementwise {
 public:
  Elementwise(const Program& program, ChainKnobs knobs, Sharing sharing, const Microkernels& microkernels);

  static int64_t workspace_bytes() { return 0; }
  void operator()(const Tensors& tensors) const;

 private:
  Chain chain_;
  Sharing sharing_;
  int64_t elements_;
  int64_t element_bytes_;
};

// The same for a program on integers, which f32 could not hold. It computes in 64 bits, and keeps the low
// ones.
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
