// A CPU kernel has two halves. Its driver (this folder) cuts the work into blocks and shares them among
// threads; it is compiled once, for any processor. Its leaves do the arithmetic on one block; they are
// compiled once for each instruction set, from one source (simd/), and are reached through these tables.
// Eigen fills a table too, so it gets the same threading as temper's own code.
//
// Leaves include no header with inline functions outside their own namespace. The linker keeps one copy of
// such a function for the whole program, and it might keep the AVX-512 one. Hence the plain arrays here.
#pragma once

#include <cstdint>

#include "kernels/function.h"

namespace temper::cpu {

// A matrix whose lines (rows of A, columns of B) and depth (K) have any strides.
struct StridedMatrix {
  const float* data;
  int64_t line_stride;
  int64_t depth_stride;
};

// Y[rows, columns] = A * B + bias.
struct MatmulBlock {
  StridedMatrix a;
  StridedMatrix b;
  const float* bias;  // May be null.
  float* y;
  int64_t y_stride;
  int64_t rows;
  int64_t columns;
  int64_t depth;
  int64_t prefetch;  // How many floats ahead in B to prefetch.
  bool accumulate;   // For tiles: add to Y instead of starting from the bias.
};

using MatmulLeaf = void (*)(const MatmulBlock&);

constexpr int max_tile_vectors = 4;
constexpr int max_streaming_rows = 4;
constexpr int max_streams = 8;

struct MatmulLeaves {
  // By the tile's width in vectors: the most rows whose sums fit in registers.
  int max_tile_rows[max_tile_vectors + 1];
  // Computes one tile. B is a panel made by `pack`, `vectors` wide.
  MatmulLeaf (*tile)(int rows, int vectors, bool prefetch);
  // Copies lines into a panel [depth][width], with zeros in place of the lines that are missing.
  void (*pack)(StridedMatrix from, int64_t lines, int64_t depth, int64_t width, float* panel);
  // Computes a few rows, reading B where it lies, as `streams` sequential streams.
  void (*stream)(const MatmulBlock&, int streams);
  // A library's own product, of any size.
  MatmulLeaf whole;
};

// Lines of `length` elements to reduce or normalise. With `lines` contiguous lines `stride` apart for the row
// leaves; with `lines` neighbouring lines whose elements are `stride` apart for the column leaves.
struct LineBlock {
  const float* x;
  float* y;
  int64_t lines;
  int64_t length;
  int64_t stride;
  double divisor;  // For sums.
  int64_t rows;    // Knob: rows worked on together.
  int64_t unroll;  // Knob: vectors worked on together; 1, 2 or 4.
};

using LineLeaf = void (*)(const LineBlock&);

constexpr int max_softmax_rows = 16;
constexpr int max_sum_columns = 2048;

struct LineLeaves {
  LineLeaf rows;
  LineLeaf columns;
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
  float* y;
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
};

constexpr int max_pool_rows = 16;

struct PoolLeaves {
  void (*planes)(const PoolBlock&);    // One channel: vectors run along the width.
  void (*channels)(const PoolBlock&);  // Several: vectors run along the channels.
};

struct ElementwiseInput {
  const float* data;
  int64_t row_stride;
  bool repeats;  // One value serves the whole row. At most one input repeats.
};

// Contiguous rows of the output. It may be the same memory as an input of the same shape.
struct ElementwiseBlock {
  Function function;
  ElementwiseInput inputs[2];  // A unary function has its input twice.
  float* y;
  int64_t rows;
  int64_t columns;
  int64_t unroll;
  bool bypass_cache;
};

struct Leaves {
  int lanes;
  MatmulLeaves matmul;
  LineLeaves softmax;
  LineLeaves sum;
  PoolLeaves pool;
  void (*elementwise)(const ElementwiseBlock&);
  // Runs nothing but multiply-adds, as fast as the core can, and gives the number of FLOPs done.
  double (*peak)(int64_t steps);
};

// The tables may be read on any processor. Their functions may be called only on one that can run them.
// clang-format off
namespace portable { extern const Leaves leaves; }
namespace avx2 { extern const Leaves leaves; }
namespace avx512 { extern const Leaves leaves; }
namespace eigen_avx2 { extern const Leaves leaves; }
namespace eigen_avx512 { extern const Leaves leaves; }
// clang-format on

}  // namespace temper::cpu
