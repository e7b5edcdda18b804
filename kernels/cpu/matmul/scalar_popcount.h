// The product of bits as one would first write it: a popcnt instruction for each 64 of them. It is a
// baseline.
#pragma once

#include "kernels/cpu/tensors.h"
#include "kernels/shapes/matmul.h"

namespace temper::cpu {

struct ScalarPopcount {
  MatmulShape shape;
  Sharing sharing;

  static int64_t workspace_bytes() { return 0; }
  void operator()(const Tensors& tensors) const;
};

}  // namespace temper::cpu
