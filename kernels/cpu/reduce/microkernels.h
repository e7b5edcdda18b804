// What the driver of reductions hands to their microkernels.
#pragma once

#include "kernels/cpu/microkernels.h"
#include "kernels/function.h"

namespace temper::cpu {

// Some lines of `length` elements, each to be reduced to one element of y. For `rows` each line is
// contiguous, and they are `stride` apart. For `columns` the lines are neighbours, and the elements of each
// are `stride` apart.
struct ReduceBlock {
  const float* x;
  float* y;
  int64_t lines;
  int64_t length;
  int64_t stride;
  double divisor;  // For sums.
  int64_t rows;    // Knob: rows worked on together.
  int64_t unroll;  // Knob: vectors worked on together; 1, 2 or 4.
};

constexpr int max_sum_columns = 2048;

struct Reducer {
  void (*rows)(const ReduceBlock&);
  void (*columns)(const ReduceBlock&);
};

struct ReduceMicrokernels {
  Reducer (*of)(Combine);
};

}  // namespace temper::cpu
