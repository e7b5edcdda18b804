// The driver of the row-wise ops, which need a whole line along one axis at a time: softmax, the
// normalisations, lrn, arg_max and binarize_pack. It gives blocks of lines to a microkernel, with the fused
// ops before and after.
//
// A call may give two extents: `outer`, and `length` if the output's lines are as long as the input's.
#pragma once

#include <optional>

#include "kernels/cpu/rowwise/microkernels.h"
#include "kernels/cpu/tensors.h"
#include "kernels/shapes/rowwise.h"

namespace temper::cpu {

struct LineKnobs {
  int64_t rows;  // Along the last axis: rows that go through each pass together.
  int64_t unroll;
  Sharing sharing;
  int64_t prefetch = 0;
};

class Lines {
 public:
  Lines(const LineShape& shape, const Fusion& fusion, const LineKnobs& knobs,
        const Microkernels& microkernels);

  int64_t workspace_bytes() const { return workspace_.bytes(); }
  void operator()(const Tensors& tensors) const;

 private:
  // Takes the scale and shift that the microkernels can apply themselves out of the program.
  Program without_affine_steps(Program after);
  void run_block(const Tensors& tensors, int64_t length, int64_t outer, int64_t column, int64_t lines,
                 int64_t slot) const;

  LineShape shape_;
  LineKnobs knobs_;
  LineMicrokernels microkernels_;
  bool by_rows_;  // Otherwise a block is neighbouring columns.
  LineMicrokernel microkernel_;
  std::optional<int> scale_;  // Inputs.
  std::optional<int> shift_;
  Chain before_;
  Chain after_;
  int64_t integer_bytes_ = 0;  // Of an output element that the microkernels write themselves; 0 for floats.
  int64_t output_length_;
  int64_t block_lines_;
  Workspace workspace_;
  Workspace::Part staged_x_;
  Workspace::Part staged_y_;
};

}  // namespace temper::cpu
