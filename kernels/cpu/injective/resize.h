// Bilinear and nearest resizing: two input rows are blended into one, and then each output blends two of its
// elements.
#pragma once

#include "kernels/cpu/injective/microkernels.h"
#include "kernels/cpu/tensors.h"
#include "kernels/shapes/injective.h"

namespace temper::cpu {

class Resize {
 public:
  Resize(const ResizeShape& shape, const Fusion& fusion, Sharing sharing, const Microkernels& microkernels);

  int64_t workspace_bytes() const { return workspace_.bytes(); }
  void operator()(const Tensors& tensors) const;

 private:
  ResizeShape shape_;
  Sharing sharing_;
  const ResizeMicrokernels* microkernels_;
  Chain before_;
  Chain after_;
  std::vector<Blend> columns_;
  Workspace workspace_;
  Workspace::Part upper_;
  Workspace::Part lower_;
  Workspace::Part blended_;
  Workspace::Part staged_y_;
};

}  // namespace temper::cpu
