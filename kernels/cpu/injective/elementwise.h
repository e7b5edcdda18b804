// The kernel of elementwise ops: it runs one program (kernels/program.h) over a whole tensor, shared among
// threads. A call may give one extent: how many elements to compute.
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

}  // namespace temper::cpu
