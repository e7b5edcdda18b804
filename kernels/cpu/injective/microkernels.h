// What the drivers of resize, and of the ops that only move data, hand to their microkernels.
#pragma once

#include "kernels/cpu/copy_block.h"
#include "kernels/cpu/microkernels.h"

namespace temper::cpu {

constexpr int64_t max_blended_rows = 4;

// A weighted sum of rows.
struct BlendBlock {
  const float* rows[max_blended_rows];
  float weights[max_blended_rows];
  int64_t count;
  int64_t width;
  bool accumulates;  // It adds to y.
  float* y;
};

// The elements of a row that one vector of outputs reads.
struct SampledSpan {
  int64_t first;
  int64_t count;
};

// Rows at another width, a vector of outputs at a time. The offsets and weights have a vector for each tap of
// each span. An element with no weight is left out, so that its infinity or NaN does not spread.
struct SampleBlock {
  const float* x;
  const int64_t* starts;  // Of each row in x.
  int64_t rows;
  const SampledSpan* spans;
  const int32_t* offsets;  // From the first of the span.
  const float* weights;    // Null if each output is a copy of its one tap.
  int64_t taps;
  int64_t width;
  float* y;
};

struct InjectiveMicrokernels {
  void (*blend)(const BlendBlock&);
  void (*sample)(const SampleBlock&);
  void (*copy)(const CopyBlock&);
  void (*transpose)(const CopyBlock&);
  void (*look_up)(const uint8_t* table, const uint8_t* x, int64_t count, uint8_t* y);  // In a table of 256.
};

}  // namespace temper::cpu
