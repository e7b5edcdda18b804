// What the pooling driver hands to its microkernels.
#pragma once

#include "kernels/cpu/microkernels.h"

namespace temper::cpu {

// The part of a pooling window, along one axis, that lies inside the input.
struct PoolWindow {
  int64_t first;
  int64_t taps;
};

struct PoolAxisWindows {
  int64_t input;
  int64_t output;
  int64_t dilation;
  const PoolWindow* windows;  // One for each output.
  const float* divisors;      // The same; readable for a whole vector past the end.
};

// Output rows [first_row, end_row), counted through all planes and depths.
struct PoolBlock {
  const float* x;
  int64_t x_origin;  // The input element that x points at.
  float* y;          // Points at the first of the rows.
  int64_t first_row;
  int64_t end_row;
  PoolAxisWindows depth;
  PoolAxisWindows height;
  PoolAxisWindows width;
  int64_t channels;
  int64_t kernel;  // These three are the width's.
  int64_t stride;
  int64_t pad_before;
  bool average;
  float* scratch;  // `rows` padded input rows, `pitch` apart.
  int64_t pitch;
  int64_t rows;
  int64_t unroll;
  int64_t prefetch;
};

constexpr int max_pool_rows = 16;

// Whole tensors of 8-bit integers, in place of a block's x and y. They have at least that many channels.
constexpr int least_pooled_bytes = 16;
struct PooledBytes {
  const uint8_t* x;
  uint8_t* y;
  bool are_signed;
};

struct PoolMicrokernels {
  void (*planes)(const PoolBlock&);    // One channel: vectors run along the width.
  void (*channels)(const PoolBlock&);  // Several: vectors run along the channels.
  void (*max_of_bytes)(const PoolBlock&, const PooledBytes&) = nullptr;
};

}  // namespace temper::cpu
