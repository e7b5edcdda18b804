// What the drivers of matrix products hand to their microkernels: register tiles, packing, and streaming.
#pragma once

#include "core/tensor/dtype.h"
#include "kernels/cpu/microkernels.h"

namespace temper::cpu {

// A matrix whose lines (rows of A, columns of B) and depth (K) have any strides.
struct StridedMatrix {
  const void* data;  // Words, except where a microkernel is told the dtype.
  int64_t line_stride;
  int64_t depth_stride;
};

// Unless it is null, tiles of bf16 pairs store their finished sums here as bf16, in whole vectors, and not in
// Y.
struct RoundedRows {
  uint16_t* data = nullptr;
  int64_t stride = 0;
};

constexpr RoundedRows rounded_from(RoundedRows rows, int64_t row, int64_t column) {
  return {rows.data != nullptr ? rows.data + row * rows.stride + column : nullptr, rows.stride};
}

// Y[rows, columns] = A * B + bias. For a product of integers, the bias and Y hold the bits of i32s.
struct MatmulBlock {
  StridedMatrix a;
  StridedMatrix b;
  const float* bias;  // May be null.
  float* y;
  int64_t y_stride;
  int64_t rows;
  int64_t columns;
  int64_t depth;
  int64_t prefetch;  // How many elements ahead in B to prefetch.
  bool accumulate;   // Add to Y instead of starting from the bias.
  RoundedRows rounded;
};

using MatmulMicrokernel = void (*)(const MatmulBlock&);

// A tile takes this many steps of K in a round of its loop.
constexpr int64_t tile_round = 4;

// What tiles fetch for later ones as they work. In each round they prefetch from `at`, and move it on.
struct TileAhead {
  const float* at;
  int64_t round_step;
  int64_t tile_step;
};

// For the one tile that reads a panel in a narrower dtype than f32.
struct TileWidening {
  DType dtype;
  bool keeps;  // The whole panel is left in `to`, as f32.
  float* to;
  int64_t prefetch;  // As far ahead as so many steps of K would be in f32.
};

// Equal tiles, side by side or one under another.
struct TileRun {
  const float* a;  // Contiguous along K.
  int64_t a_stride;
  const float* b;  // A panel made by `pack`, as wide as the tile's vectors.
  const float* bias;
  float* y;
  int64_t y_stride;
  int64_t columns;  // Of a tile.
  int64_t depth;
  bool accumulate;
  bool rectify;  // Ends with a relu. Only floats do.
  int64_t count;
  int64_t row_step;  // From a tile to the next.
  int64_t column_step;
  int64_t b_step;
  TileAhead ahead;
  TileWidening widening;
  RoundedRows rounded;
};

using TileMicrokernel = void (*)(const TileRun&);

// A few rows times constant weights, in panels that hold all of K, which is not 0.
struct PanelStreams {
  MatmulBlock block;  // Its A is f32 and contiguous along K, and its B is not read.
  const void* panels;
  DType dtype;
  int64_t width;
  int64_t prefetch_bytes;
  bool rectify;
};

constexpr int max_panel_stream_rows = 2;
constexpr int max_tile_vectors = 4;
constexpr int max_widening_rows = 6;
constexpr int max_streaming_rows = 4;
constexpr int max_streams = 8;

// With terms of one sign, the error of a sum in one register grows in step with their count: to 1e-5 here.
constexpr int64_t longest_tile_sum = 1024;

struct MatmulTiles {
  // By the tile's width in vectors: the most rows whose sums fit in registers, or 0 if there is no such tile.
  int max_rows[max_tile_vectors + 1];
  // `round_step` is at most what the tile itself reads of B in a round.
  TileMicrokernel (*tiles)(int64_t rows, int64_t vectors, int64_t round_step);
  int64_t most_steps = longest_tile_sum;  // Of K, that a tile should add in its registers.
};

struct MatmulMicrokernels {
  const MatmulTiles* tiles[4];  // By Product.
  // A single tile of floats, of up to max_widening_rows, that reads `widening` in place of `ahead`.
  TileMicrokernel (*widening_tile)(int64_t rows, int64_t vectors);
  // Copies lines into a panel [depth][width], with zeros in place of the lines that are missing.
  void (*pack)(StridedMatrix from, int64_t lines, int64_t depth, int64_t width, float* panel);
  // Computes up to max_panel_stream_rows rows. It takes whole panels, several at once, and says how many of
  // the first columns that came to. The rest are left to the tiles.
  int64_t (*stream_panels)(const PanelStreams&);
  // Computes up to max_streaming_rows rows, reading B where it lies, as `streams` sequential streams.
  // The 4-lane table has none, since no strategy streams with it.
  void (*stream)(const MatmulBlock&, DType b_dtype, int streams);
};

// The table of a library that has a product of its own: of any size but K = 0, and with no bias.
struct LibraryProduct {
  MatmulMicrokernel whole;
};

}  // namespace temper::cpu
