// top_k: each line is read once, while a heap holds the best k elements so far. Once the heap has filled,
// few elements beat its worst, so most of the time goes on a vector comparison with that one.
#pragma once

#include "kernels/cpu/tensors.h"
#include "kernels/shapes/sort.h"

namespace temper::cpu {

class TopK {
 public:
  // The values go through `after`, whose first input is the op's.
  TopK(const TopKShape& shape, const Program& after, Sharing sharing, const Microkernels& microkernels);

  int64_t workspace_bytes() const { return workspace_.bytes(); }
  void operator()(const Tensors& tensors) const;

 private:
  void run_line(const Tensors& tensors, int64_t line, int64_t slot) const;

  TopKShape shape_;
  DType dtype_;
  Chain after_;
  Sharing sharing_;
  Workspace workspace_;
  Workspace::Part heap_;
  Workspace::Part staged_y_;
};

}  // namespace temper::cpu
