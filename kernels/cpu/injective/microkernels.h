// What the driver of resize hands to its microkernel. The other injective ops need only chains and copies.
#pragma once

#include "kernels/cpu/microkernels.h"

namespace temper::cpu {

struct Blend {
  int64_t first;
  int64_t second;
  float weight;  // Of the second. If it is 0, the second is not read.
};

// One output row.
struct ResizeBlock {
  const float* upper;
  const float* lower;  // Null if its weight is 0.
  float weight;
  int64_t width;
  float* scratch;  // One input row.
  const Blend* columns;
  int64_t outputs;
  float* y;
};

struct ResizeMicrokernels {
  void (*row)(const ResizeBlock&);
};

}  // namespace temper::cpu
