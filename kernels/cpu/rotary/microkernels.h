// What the driver of rotary_embedding hands to its microkernel.
#pragma once

#include "kernels/cpu/microkernels.h"
#include "kernels/shapes/rotary.h"

namespace temper::cpu {

struct RotaryRows {
  const float* data;
  int64_t stride;  // 0 if one row serves them all.
};

// Y's rows follow each other.
struct RotaryBlock {
  RotaryRows x;
  RotaryRows cos;
  RotaryRows sin;
  float* y;
  int64_t rows;
  Rotation rotation;
};

struct RotaryMicrokernels {
  void (*rotate)(const RotaryBlock&);
};

}  // namespace temper::cpu
