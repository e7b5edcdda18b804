// What the driver of the row-wise ops hands to their microkernels.
#pragma once

#include "kernels/cpu/microkernels.h"
#include "kernels/shapes/rowwise.h"

namespace temper::cpu {

// Some lines of `length` elements. For a row microkernel each line is contiguous, and they are `stride`
// apart. For a column microkernel the lines are neighbours, and the elements of each are `stride` apart.
struct LineBlock {
  const float* x;
  float* y;
  int64_t lines;
  int64_t length;
  int64_t stride;
  int64_t y_stride;
  void* integers;  // In place of y, for arg_max and binarize.
  int64_t rows;    // Knob: rows worked on together.
  int64_t unroll;  // Knob: vectors worked on together; 1, 2 or 4.
  float epsilon;   // The rest are as in LineShape.
  int64_t window;
  float alpha;
  float beta;
  bool last_of_equals;
  const float* scale;  // For each element of a line, where the microkernels are `affine`. Null for none; a
                       // shift needs a scale.
  const float* shift;
  int64_t prefetch;  // Knob: how many elements ahead, at least; 0 for none.
  float* means;      // A normalisation writes these for each line, unless they are null.
  float* inverse_deviations;
};

using LineMicrokernel = void (*)(const LineBlock&);

constexpr int max_line_rows = 16;
constexpr int max_line_columns = 64;

// An op that needs only one of them leaves the other null.
struct LineMicrokernels {
  LineMicrokernel rows;
  LineMicrokernel columns;
  bool affine;  // The row microkernel applies `scale` and `shift` itself.
};

struct RowwiseMicrokernels {
  LineMicrokernels (*of)(LineOp);
};

}  // namespace temper::cpu
