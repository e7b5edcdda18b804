// What the drivers of 8-bit products and convolutions hand to their microkernels.
//
// The instructions multiply unsigned bytes of x by signed bytes of w. Flipping a byte's top bit moves it from
// one range to the other, and its zero point moves with it, so below x is always unsigned and w signed. The
// zero points are taken out afterwards, in sums that wrap:
//
//   sum (x - zx) (w - zw) = sum x w - zw sum x - zx (sum w - K zw)
//
// The weights lie in panels of a few vectors of columns. A panel has the sum of each column, and then a row
// of 32-bit words for each four terms.
#pragma once

#include "kernels/cpu/microkernels.h"
#include "kernels/cpu/pixel_tile.h"

namespace temper::cpu {

constexpr int64_t terms_in_word = 4;
constexpr int max_byte_tile_rows = 8;
constexpr int max_panel_vectors = 4;
constexpr int max_panel_columns = 64;
constexpr uint8_t top_bit = 0x80;

// The operands that have a value for each column, or one for all.
struct ColumnOperands {
  const float* scales;         // Null where all have `scale`.
  const uint8_t* zero_points;  // Null where all have `zero_point`. They are as the call gave them.
  const int32_t* integer_bias;
  const float* real_bias;
  float scale;
  int32_t zero_point;
  uint8_t w_flip;
  float x_scale;
  float y_scale;
  uint32_t x_zero_point;
  uint32_t depth;  // K
};

// What those come to, for the columns of one panel.
struct alignas(64) ColumnTerms {
  uint32_t starts[max_panel_columns];  // Of the sums.
  uint32_t zero_points[max_panel_columns];
  float multipliers[max_panel_columns];
  float biases[max_panel_columns];
  bool only_shrinks;  // So that a scaled sum still fits in an i32.
};

// Adding it rounds a small float to an integer.
constexpr float rounding_addend = 0x1.8p23F;

// The steps that finish a sum. After v = f32(sum) * multiplier + bias, each is taken or not:
//
//   v *= first_inverse_scale                               if the product's own result `is_real`
//   v = (round(clamp(v, least, most)) + shift) * scale     a quantisation, and its undoing
//   v += (residual - residual_zero_point) * residual_scale
//   v = clamp(v, low, high)
//   y = round(v * inverse_scale) + zero_point, saturated   unless y is f32
struct FinishTerms {
  bool is_real;
  float first_inverse_scale;
  float least;
  float most;
  float shift;
  float scale;
  float residual_zero_point;
  float residual_scale;
  float low;
  float high;
  // Where v is rounded twice, this is folded into the others. The product of `scale` and
  // `rounding_addend` must then be exact, and `high` must keep v within an i32.
  float inverse_scale;
  int32_t zero_point;
  uint8_t residual_flip;
  uint8_t y_flip;
};

// Where the results of a panel go. The pointers are to its first column, in row 0.
struct SumPlace {
  void* y;
  int64_t y_stride;  // In elements.
  const void* residual;
  int64_t residual_stride;
  int64_t columns;
  const ColumnTerms* column_terms;
  const FinishTerms* terms;
};

// `sums` is [rows][the panel's vectors]. The rows of the output are `pitch` apart.
using FinishMicrokernel = void (*)(const SumPlace&, const uint32_t* sums, int64_t first_row, int64_t rows,
                                   int64_t pitch);

enum class ResidualKind : uint8_t { none, floats, bytes };

struct FinishKind {
  enum class First : uint8_t {
    stores_sums,
    requantizes,  // It only takes the last step, with no scale.
    scales,
    rounds,  // It takes the second step.
  };
  First first = First::scales;
  ResidualKind residual = ResidualKind::none;
  bool stores_bytes = false;
};

// Without VNNI the quickest product of bytes adds two terms in 16 bits, and saturates. But most weights are
// small, and whatever x is, terms fit while their positive weights add up to no more than this, and their
// negative ones too. So the tiles for small weights add as many words in 16 bits as is safe in every column.
constexpr int most_weight_in_16_bits = 128;
constexpr int max_small_weight_vectors = 3;  // In a wider panel fewer words are safe.

enum class WordGroup : uint8_t {
  four,
  two,
  one,
  reordered,  // A word whose terms must be paired as in `term_orders[0]`, and have been moved so.
  reordered_otherwise,
  halved,  // A word that takes a step for each term of a pair.
};

constexpr int words_in_group[] = {4, 2, 1, 1, 1, 1};

// Each byte says which term of x goes to its place, or has the top bit for none.
constexpr uint32_t terms_in_order = 0x03020100;
constexpr uint32_t term_orders[] = {0x03010200, 0x01020300, 0x80028000, 0x03800180};

// A schedule follows the words of a panel of small weights. For each segment it has four lists of steps:
// groups of four words, of two, single words, and those with an order. So no branch depends on the weights.
// A step is the number of its first term, plus that of its order. The lists' ends come before them.
using ScheduleEntry = uint16_t;
constexpr int64_t schedule_lists = 4;

// One panel of weights over some tiles of rows. A row is a window of an image, or a row of a matrix.
struct ByteRun {
  const WindowSegment* segments;  // All have one length. Up to three elements after each are read too.
  int64_t segment_count;
  int64_t channel;  // The first input channel of the group.
  uintptr_t zeros;  // The address of the padding, if it holds 0, so that a tile can skip it. Otherwise 0.
  const uint32_t* weights;
  uint32_t* row_sums;  // Of x; null unless the weights have zero points.
  FinishMicrokernel finish;
  SumPlace place;  // A tile's `y_offset` is its first row.
  // In each step along K a tile prefetches the line at `ahead`, and adds `ahead_step` to it.
  uintptr_t ahead;
  uintptr_t ahead_step;
  const ScheduleEntry* schedule;
};

// Does the tiles that have its number of rows, and gives the first that has another.
using ByteTileMicrokernel = const PixelTile* (*)(ByteRun&, const PixelTile*);

// Three or four rows of bytes, of which the same place in each goes into one word.
struct ByteRows {
  const uint8_t* rows[terms_in_word];  // The fourth may be null.
  int64_t strides[terms_in_word];      // From a pixel to the next.
};

// A stretch of one output row of a depthwise convolution, for the channels of one panel.
struct DepthwiseByteRun {
  const ByteRows* inputs;  // The rows under the windows, from their first pixel that is no padding.
  int64_t input_count;
  int64_t before;  // The pixels of padding, of the image, and of padding again.
  int64_t inside;
  int64_t after;
  const uint8_t* padding;  // A pixel of it.
  uint8_t x_flip;
  int64_t taps;  // Along the row.
  int64_t stride;
  int64_t dilation;
  const uint32_t* weights;
  bool has_zero_points;
  uint32_t* scratch;
  FinishMicrokernel finish;
  SumPlace place;
  int64_t first_output;
  int64_t outputs;
};

// A depthwise run works on this many outputs at once, so its scratch needs room for their windows.
constexpr int64_t max_depthwise_byte_pixels = 4;

// The microkernels that depend on how bytes are multiplied.
struct ByteProductMicrokernels {
  int64_t x_bytes;  // Of an element of x, as the tiles read it.
  // By the tile's width in vectors: the most rows whose sums fit in registers.
  int max_rows[max_panel_vectors + 1];
  ByteTileMicrokernel tiles[max_panel_vectors + 1][max_byte_tile_rows + 1];
  void (*sum_rows)(const ByteRun&, const PixelTile*);
  // Gives a panel, whose words have been filled in order, its sums and the order that the tiles want.
  void (*seal_panel)(uint32_t* panel, int64_t width, int64_t words);
  // Null unless the tiles need a schedule. Gives each word of a segment its group.
  void (*group_words)(uint32_t* words, int64_t width, int64_t count, WordGroup* groups);
};

struct ValueRange {
  float least = 0;
  float most = 0;
};

struct DynamicScale {
  float scale = 1;
  float zero_point = 0;
};

// A part of a matrix of weights. One of its strides is 1.
struct PanelSource {
  const uint8_t* data;
  int64_t column_stride;
  int64_t depth_stride;
  int64_t columns;
  int64_t depth;
  uint8_t flip;
};

struct QuantizedMicrokernels {
  struct Multiplying {
    const ByteProductMicrokernels* product;
    void (*depthwise)(const DepthwiseByteRun&);
    const ByteProductMicrokernels* small_weights;  // Null but for plain AVX2.
  };

  Multiplying plain;
  Multiplying vnni;  // Null where the instruction set has no such extension.
  void (*prepare_columns)(const ColumnOperands&, const uint32_t* sums, int64_t first, int64_t columns,
                          ColumnTerms&);
  // Makes a library's sums of x w ready for a finisher. It reads whole vectors of them. `row_sums` may be
  // null.
  void (*start_sums)(const ColumnTerms&, const uint32_t* from, int64_t stride, const uint32_t* row_sums,
                     int64_t rows, int64_t columns, uint32_t* to);
  FinishMicrokernel (*finisher)(FinishKind, int64_t columns);
  void (*fill_panel)(const PanelSource&, int64_t width, uint32_t* words);
  // Flips the bytes, and widens each to `x_bytes`.
  void (*copy_bytes)(const uint8_t* from, int64_t count, uint8_t flip, int64_t x_bytes, void* to);
  ValueRange (*range_of)(const float* from, int64_t count);  // It includes 0, and ignores NaNs.
  void (*quantize)(const float* from, int64_t count, DynamicScale, uint8_t* to);
};

}  // namespace temper::cpu
