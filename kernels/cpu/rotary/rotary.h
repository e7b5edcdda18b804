// rotary_embedding: one pass over the rows, a run along the last of their axes at a time. Inputs of f32 are
// read where they lie, and others are widened first. Its one extent is the count of rows.
#pragma once

#include "kernels/cpu/rotary/microkernels.h"
#include "kernels/cpu/tensors.h"

namespace temper::cpu {

class Rotary {
 public:
  // The op's inputs are the first of `after`'s.
  Rotary(const RotaryShape& shape, const Program& after, Sharing sharing, const Microkernels& microkernels);

  int64_t workspace_bytes() const { return workspace_.bytes(); }
  void operator()(const Tensors& tensors) const;

 private:
  struct Input {
    DType dtype;
    int64_t width;
    Workspace::Part widened;
  };

  RotaryRows read(const Tensors& tensors, size_t input, const RowAxes& at, int64_t rows, int64_t slot) const;
  void run_rows(const Tensors& tensors, Range rows) const;

  RotaryShape shape_;
  Chain after_;
  Sharing sharing_;
  const RotaryMicrokernels* microkernels_;
  const ChainMicrokernels* conversions_;
  int64_t most_rows_;  // In a block.
  Workspace workspace_;
  std::array<Input, 3> inputs_;
  Workspace::Part staged_y_;
};

}  // namespace temper::cpu
