// A cast from or to 4-bit integers. Programs can't read or write those, so it fuses with nothing. It goes an
// element at a time: the weights of a model never come this way, since their kernels unpack them.
#pragma once

#include "kernels/cpu/tensors.h"

namespace temper::cpu {

class NibbleCast {
 public:
  NibbleCast(DType from, DType to, int64_t elements, Sharing sharing)
      : from_(from), to_(to), elements_(elements), sharing_(sharing) {}

  static int64_t workspace_bytes() { return 0; }
  void operator()(const Tensors& tensors) const;

 private:
  DType from_;
  DType to_;
  int64_t elements_;
  Sharing sharing_;
};

}  // namespace temper::cpu
