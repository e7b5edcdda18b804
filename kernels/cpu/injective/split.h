// Split. Each output is a slice of the input, which a Movement copies. A task takes its share of each in
// turn, so the threads are started once for them all.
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
  int64_t blocks_;  // One for each task, with an equal share of every output.
  std::vector<Movement> parts_;
};

}  // namespace temper::cpu
