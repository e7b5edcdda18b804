// Transpose, slice, gather and concat. Each says where a run of its output comes from, and one loop copies
// runs.
#pragma once

#include "kernels/cpu/tensors.h"
#include "kernels/shapes.h"

namespace temper::cpu {

class Movement {
 public:
  // The op's inputs are the first of `after`'s.
  Movement(MovementShape shape, const Program& after, Sharing sharing, const Leaves& leaves);

  static int64_t workspace_bytes() { return 0; }
  void operator()(const Tensors& tensors) const;

 private:
  MovementShape shape_;
  Program program_;
  Chain after_;
  Sharing sharing_;
  const Leaves* leaves_;
};

}  // namespace temper::cpu
