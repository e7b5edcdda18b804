// What the direct convolution hands to its register tiles.
//
// A tile is a few output pixels by a few vectors of output channels. Its sums run over segments: stretches of
// the input that lie in one piece, such as the channels under one tap. A table gives the address of each
// pixel's window, so the pixels may be anywhere in the image, and nothing is copied into an im2col matrix.
#pragma once

#include "kernels/cpu/conv/microkernels.h"
#include "kernels/cpu/pixel_tile.h"

namespace temper::cpu {

// A tile takes this many terms in a round of its loop.
constexpr int64_t direct_round = 4;
constexpr int max_direct_rows = 10;
constexpr int max_direct_vectors = 4;

// Memory that later work needs. In each round a tile prefetches two lines from `at`, and adds `step` bytes to
// it.
struct PrefetchStream {
  uintptr_t at = 0;
  uintptr_t step = 0;
};

// One panel of weights over some tiles.
struct DirectRun {
  const WindowSegment* segments;
  int64_t first_segment;
  int64_t end_segment;
  int64_t channel;       // The first input channel of the group.
  const float* weights;  // [terms of the segments][the tile's vectors]
  float* y;
  int64_t y_stride;  // From a pixel of a tile to the next.
  int64_t columns;
  bool is_bf16;      // As in RunPlace. The tile is then whole vectors, of Extension::bf16.
  bool accumulates;  // Adds to what y holds.
  Epilogue epilogue;
  PrefetchStream ahead;
};

// Does the tiles that have its number of rows, and gives the first that has another.
using DirectMicrokernel = const PixelTile* (*)(DirectRun&, const PixelTile*);

struct DirectMicrokernels {
  // By the tile's width in vectors: the most rows whose sums fit in registers.
  int max_rows[max_direct_vectors + 1];
  DirectMicrokernel tiles[max_direct_vectors + 1][max_direct_rows + 1];
};

}  // namespace temper::cpu
