// What the drivers of products with block-quantised weights hand to their microkernels.
#pragma once

#include <cstddef>

#include "core/tensor/dtype.h"
#include "kernels/cpu/microkernels.h"

namespace temper::cpu {

// Packed weights. A group is as many columns as a vector has lanes, and holds its blocks one after another
// along K. A block is a vector of scales, one of zero points if there are any, and vectors of 32-bit words.
// So a group is read as one stream, no sum crosses lanes, and no knob changes the layout.
//
// A word has four 8-bit integers in order, or eight 4-bit ones: the first four in the low halves of its
// bytes. All are unsigned, and a weight is (integer - origin - zero point) * scale.
struct BlockLayout {
  int64_t length;          // Of a block, in elements: a multiple of `block_round`.
  int64_t blocks;          // In a group.
  int64_t zero_points_at;  // These four are in bytes.
  int64_t words_at;
  int64_t block_bytes;
  int64_t group_bytes;
  int bits;
  float origin;
  DType scale_dtype;
  DType zero_point_dtype;  // i8, or a float.
  bool has_zero_points;
  bool has_float_zero_points;
};

// The elements that microkernels take in a round of their loops.
constexpr int64_t block_round = 8;

// A block's sum of products then stays below 2^22, as the microkernels need.
constexpr int64_t longest_block = 256;

// A block of a row of x in 8 bits is this, followed by its integers. simd/block_sums.h explains the fields.
struct QuantizedBlock {
  uint32_t start;
  float scale;
  float offset;
  float total;
};

// The integers of some blocks that follow each other in a line for each lane, as a model stores them. Each
// block can be read on to a multiple of 16 bytes.
struct StoredBlocks {
  const void* data;
  int64_t line_words;
  int64_t count;
  bool is_signed;
  const void* ahead;  // As many bytes from here are prefetched.
};

// Some blocks of neighbouring groups.
struct WeightPiece {
  const std::byte* data;
  int64_t columns;
  int64_t blocks;
};

// Rows of x, as floats or as quantised blocks, and where their sums go.
struct ProductRows {
  const std::byte* x;
  int64_t x_bytes;  // From a row to the next.
  int64_t rows;
  float* y;
  int64_t y_stride;
};

constexpr int max_nbits_streaming_rows = 4;  // In f32. In bytes it is at least that.
constexpr int max_nbits_streams = 4;

// How many bytes ahead the even streams prefetch from memory, and the odd ones.
struct StreamsAhead {
  int64_t bytes[2];
};

// Multiplies a few rows by whole groups, which it reads where they lie.
using NbitsStream = void (*)(const BlockLayout&, WeightPiece, const ProductRows&, StreamsAhead);

// Any number of quantised rows times a panel that `unpack_bytes` has made.
struct BytePanelProduct {
  ProductRows rows;
  const std::byte* panel;
  int64_t columns;
  int64_t blocks;
  bool accumulate;
  const std::byte* next;  // The piece that will be unpacked next, which the tiles prefetch.
};

struct ByteProducts {
  int tile_rows;  // So many can stream too.
  NbitsStream stream;
  void (*tiles)(const BlockLayout&, const BytePanelProduct&);
};

constexpr int byte_panel_vectors = 2;

struct NbitsMicrokernels {
  void (*pack_words)(const BlockLayout&, const StoredBlocks&, std::byte* packed_blocks);

  NbitsStream stream_floats;
  // Makes a panel for the tiles of matmul/, and prefetches the same amount from `next`.
  void (*unpack_floats)(const BlockLayout&, WeightPiece, const std::byte* next, float* panel);

  void (*quantize)(const BlockLayout&, const float* x, int64_t blocks, std::byte* to);
  // For each block: rows of f32 scales and zero points, and a row of bytes for every four steps of K.
  void (*unpack_bytes)(const BlockLayout&, WeightPiece, std::byte* panel);
  const ByteProducts* plain;
  const ByteProducts* vnni;  // Null at 4 lanes.
};

}  // namespace temper::cpu
