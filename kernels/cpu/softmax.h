#pragma once

#include "kernels/cpu/leaves.h"
#include "kernels/cpu/parallel.h"
#include "kernels/shapes.h"

namespace temper::cpu {

struct SoftmaxKnobs {
  int64_t rows;  // Along the last axis: rows that go through each pass together.
  int64_t unroll;
  Sharing sharing;
};

void softmax(const AxisShape& shape, const SoftmaxKnobs& knobs, const Leaves& leaves, const float* x,
             float* y);

}  // namespace temper::cpu
