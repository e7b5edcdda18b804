// What the drivers of convolutions hand to their microkernels. An algorithm with microkernels of its own
// declares their table in a header beside this one, and has a pointer to it here.
#pragma once

#include "kernels/cpu/copy_block.h"
#include "kernels/cpu/microkernels.h"

namespace temper::cpu {

struct DepthwiseMicrokernels;
struct DirectMicrokernels;
struct PlanarMicrokernels;
struct WinogradMicrokernels;

// What is done to a finished sum: y = min(high, max(low, sum + bias + residual)). A NaN stays one.
struct Epilogue {
  const float* bias = nullptr;      // By channel; may be null.
  const float* residual = nullptr;  // Laid out as y; may be null.
  float low = -__builtin_inff();
  float high = __builtin_inff();
};

struct ConvMicrokernels {
  void (*copy)(const CopyBlock&);
  void (*transpose)(const CopyBlock&);
  const DepthwiseMicrokernels* depthwise;
  const DirectMicrokernels* direct;
  const DirectMicrokernels*
      bf16_direct;  // For Extension::bf16. Each word of x and of the weights is two channels.
  const PlanarMicrokernels* planar;
  const WinogradMicrokernels* winograd;
};

}  // namespace temper::cpu
