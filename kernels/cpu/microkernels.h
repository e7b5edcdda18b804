// A CPU kernel has two halves. Its driver (this folder) cuts the work into blocks and shares them among
// threads; it is compiled once, for any processor. Its microkernels do the arithmetic on one block; they are
// compiled once for each instruction set, from one source (simd/), and are reached through these tables.
// Eigen fills a table too, so it gets the same threading as temper's own code.
//
// Microkernels include no header with inline functions outside their own namespace. The linker keeps one copy
// of such a function for the whole program, and it might keep the AVX-512 one. Hence the plain arrays here.
#pragma once

#include <cstdint>

#include "core/tensor/dtype.h"
#include "kernels/function.h"

namespace temper::cpu {

// A matrix whose lines (rows of A, columns of B) and depth (K) have any strides.
struct StridedMatrix {
  const void* data;  // Words, except where a microkernel is told the dtype.
  int64_t line_stride;
  int64_t depth_stride;
};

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
};

using TileMicrokernel = void (*)(const TileRun&);

constexpr int max_tile_vectors = 4;
constexpr int max_streaming_rows = 4;
constexpr int max_streams = 8;

struct MatmulTiles {
  // By the tile's width in vectors: the most rows whose sums fit in registers, or 0 if there is no such tile.
  int max_rows[max_tile_vectors + 1];
  // `round_step` is at most what the tile itself reads of B in a round.
  TileMicrokernel (*tiles)(int64_t rows, int64_t vectors, int64_t round_step);
};

struct MatmulMicrokernels {
  MatmulTiles tiles[3];  // By Product.
  // Copies lines into a panel [depth][width], with zeros in place of the lines that are missing.
  void (*pack)(StridedMatrix from, int64_t lines, int64_t depth, int64_t width, float* panel);
  // Computes up to max_streaming_rows rows, reading B where it lies, as `streams` sequential streams.
  void (*stream)(const MatmulBlock&, DType b_dtype, int streams);
  // A library's own product, of any size but K = 0, and with no bias.
  MatmulMicrokernel whole;
};

// Lines of `length` elements to reduce or normalise. With `lines` contiguous lines `stride` apart for the row
// microkernels; with `lines` neighbouring lines whose elements are `stride` apart for the column
// microkernels.
struct LineBlock {
  const float* x;
  float* y;
  int64_t lines;
  int64_t length;
  int64_t stride;
  int64_t y_stride;
  void* integers;  // In place of y, for arg_max and binarize.
  double divisor;  // For sums.
  int64_t rows;    // Knob: rows worked on together.
  int64_t unroll;  // Knob: vectors worked on together; 1, 2 or 4.
  float epsilon;   // The rest are as in LineShape.
  int64_t window;
  float alpha;
  float beta;
  bool last_of_equals;
  const float* scale;  // For each element of a line, where the microkernels are `affine`. Null for none; a
                       // shift needs a scale.
  const float* shift;
  int64_t prefetch;  // Knob: how many elements ahead, at least; 0 for none.
};

using LineMicrokernel = void (*)(const LineBlock&);

constexpr int max_line_rows = 16;
constexpr int max_sum_columns = 2048;
constexpr int max_line_columns = 64;

// An op that needs only one of them leaves the other null.
struct LineMicrokernels {
  LineMicrokernel rows;
  LineMicrokernel columns;
  bool affine;
};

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

struct PoolMicrokernels {
  void (*planes)(const PoolBlock&);    // One channel: vectors run along the width.
  void (*channels)(const PoolBlock&);  // Several: vectors run along the channels.
};

struct ElementwiseInput {
  const float* data;
  int64_t row_stride;
  bool repeats;  // One value serves the whole row.
};

constexpr int max_ahead_streams = 3;

// Tensors of the output's shape that a microkernel prefetches as it goes, so that waiting overlaps
// arithmetic.
struct Ahead {
  const float* streams[max_ahead_streams];
  int64_t count;
  int64_t distance;  // In elements.
};

// Contiguous rows of the output. It may be the same memory as an input of the same shape.
struct ElementwiseBlock {
  ElementwiseInput inputs[3];  // Those that the function doesn't take repeat the first.
  float* y;
  int64_t rows;
  int64_t columns;
  float alpha;
  float beta;
  Ahead ahead;
};

using ElementwiseMicrokernel = void (*)(const ElementwiseBlock&);

// These cost less than a load and a store, so several in a row are applied to values that stay in registers.
#define TEMPER_LIGHT_FUNCTIONS(F) \
  F(add) F(sub) F(mul) F(div) F(max) F(min) F(relu) F(clip) F(scale) F(add_scaled) F(square) F(leaky_relu)

constexpr int max_light_steps = 4;

// Its first argument is the running value.
struct LightStep {
  Function function;
  ElementwiseInput second;
  float alpha;
  float beta;
};

// Where an output goes. Stores that bypass the cache save reading its old contents, and ordinary ones can be
// prefetched. They wait in different queues, so on some cores half of each is fastest.
enum class Store : uint8_t { cached, bypass, mixed };

struct LightBlock {
  ElementwiseInput start;
  const LightStep* steps;
  int64_t step_count;
  float* y;
  int64_t rows;
  int64_t columns;
  Ahead ahead;
  Store store;  // Cached, unless rows are whole cache lines. If it is mixed, Y is the last stream of `ahead`.
};

// To and from f32, by the rules of core/tensor/element.h.
struct ConvertMicrokernels {
  void (*widen)(DType, const void* from, int64_t count, float* to);
  void (*narrow)(DType, const float* from, int64_t count, void* to);
  void (*copy_past_cache)(const float* from, int64_t count, float* to);
  void (*finish_bypass)();  // Makes such copies visible to other threads.
};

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

// Cache lines to read or write.
struct SweepStream {
  const float* at;
  int64_t lines;
  int64_t lines_a_round;
};

constexpr int max_sweep_streams = 16;
constexpr int max_lockstep_inputs = 4;

struct SweepBlock {
  SweepStream inputs[max_sweep_streams];
  int64_t input_count;
  SweepStream output;
  int64_t prefetch;
  bool bypass_cache;
  bool is_lockstep;  // All the streams are as long, but for an output with no lines. It can't bypass the
                     // cache.
};

// A library's table has null for what the library lacks.
struct Microkernels {
  int lanes;
  MatmulMicrokernels matmul;
  LineMicrokernels (*lines)(LineOp);
  LineMicrokernels (*reduce)(Combine);
  PoolMicrokernels pool;
  ElementwiseMicrokernel (*elementwise)(Function);
  void (*light)(const LightBlock&);
  ConvertMicrokernels convert;
  void (*resize)(const ResizeBlock&);
  // Runs nothing but multiply-adds, as fast as the core can, and gives the number of FLOPs done.
  double (*peak)(int64_t steps);
  void (*sweep)(SweepBlock&);  // Uses the block up.
};

// The tables may be read on any processor. Their functions may be called only on one that can run them.
// clang-format off
namespace portable { extern const Microkernels microkernels; }
namespace avx2 { extern const Microkernels microkernels; }
namespace avx512 { extern const Microkernels microkernels; }
namespace eigen_avx2 { extern const Microkernels microkernels, plain_microkernels; }
namespace eigen_avx512 { extern const Microkernels microkernels, plain_microkernels; }
// clang-format on

}  // namespace temper::cpu
