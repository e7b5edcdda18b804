// Split. Each output is a slice of the input, which a Movement copies. They all advance together, so the
// input comes from memory once, and the threads are started once.
#pragma once

#include "kernels/cpu/injective/movement.h"

namespace temper::cpu {

class SplitCopy {
 public:
  // The first output goes through `after`, whose first input is the op's.
  SplitCopy(const SplitShape& shape, const Program& after, Sharing sharing, const Microkernels& microkernels);

  static int64_t workspace_bytes() { return 0; }
  void operator()(const Tensors& tensors) const;

 private:
  SplitShape shape_;
  Sharing sharing_;
  int64_t blocks_;  // Each takes an equal share of every output.
  std::vector<Movement> parts_;
};

}  // namespace temper::cpu
