// The geometry of each op family, with attributes already applied. References and kernels both start here.
// Sizes and strides count elements.
#pragma once

#include <array>
#include <cstdint>
#include <variant>
#include <vector>

#include "core/tensor/tensor.h"
#include "kernels/function.h"

namespace temper::inline kernels {

// One side of a matrix product. A line is a row of A or a column of B, and depth runs along K.
// One of the two strides is 1, and the other may be wider than the matrix, as in a view.
struct MatmulOperand {
  int64_t line_stride = 0;
  int64_t depth_stride = 0;
  Shape batch_strides;  // 0 along an axis that is broadcast.
  DType dtype = DType::f32;
};

// Y[batch, m, n] = A[batch, m, k] * B[batch, k, n], with Y contiguous.
struct MatmulShape {
  Shape batch;
  int64_t m = 0;
  int64_t n = 0;
  int64_t k = 0;
  MatmulOperand a;
  MatmulOperand b;
  Product product = Product::floats;
};

// A contiguous tensor seen as [outer, length, inner], to be worked on along the middle axis.
struct AxisShape {
  int64_t outer = 1;
  int64_t length = 1;
  int64_t inner = 1;
};

struct LineShape {
  AxisShape axis;
  LineOp op = LineOp::softmax;
  double epsilon = 0;  // Added to the mean square; lrn calls it the bias.
  int64_t window = 0;  // These three are lrn's.
  double alpha = 0;
  double beta = 0;
  bool last_of_equals = false;
};

// What a maximum or a minimum gives: the value, or its position, and then which of several equal ones.
enum class Yield : uint8_t { value, first_position, last_position };

struct ReduceShape {
  Shape input;
  std::vector<bool> reduced;  // For each axis.
  Combine combine = Combine::sum;
  bool mean = false;
  Yield yield = Yield::value;  // Only for integers. The positions of floats are a LineOp.
};

// A running sum along the middle axis.
struct ScanShape {
  AxisShape axis;
  bool exclusive = false;  // Each output leaves out the element at its own position.
  bool reverse = false;
};

struct PoolAxis {
  int64_t input = 1;
  int64_t output = 1;
  int64_t kernel = 1;
  int64_t stride = 1;
  int64_t dilation = 1;
  int64_t pad_before = 0;
  int64_t pad_after = 0;
};

// The input is [planes, depth, height, width, channels]; fewer dimensions leave the first axes at size 1.
// NCHW has N*C planes of one channel, and NHWC has N planes of C.
struct PoolShape {
  int64_t planes = 1;
  std::array<PoolAxis, 3> axes;
  int64_t channels = 1;
  bool average = false;
  bool count_padding = false;
};

// Transpose, slice and expand: the output is a view of the input.
struct ViewShape {
  Shape output;
  Shape strides;
  int64_t offset = 0;
};

// An axis of the input along which an index gives the position.
struct IndexedAxis {
  int64_t length;
  int64_t stride;
};

// Every kind of gather. An output element has a tuple of indices, one for each indexed axis, and its own
// position gives the input's other axes.
struct GatherShape {
  Shape output;         // At least one axis.
  Shape strides;        // Into the input, for each axis of the output.
  Shape tuple_strides;  // Into the indices, to the first of the element's tuple.
  std::vector<IndexedAxis> indexed;
  int64_t tuples = 0;
  DType index_dtype = DType::i64;
};

// Each output row is a row of each input in turn.
struct ConcatShape {
  int64_t rows = 0;
  Shape widths;
};

using MovementShape = std::variant<ViewShape, GatherShape, ConcatShape>;

// An output lies between two inputs along an axis, `weight` of the way from the first to the second.
struct ResizeTap {
  int64_t first;
  int64_t second;
  double weight;
};

struct ResizeShape {
  int64_t planes = 0;
  int64_t height = 0;  // The input's.
  int64_t width = 0;
  std::vector<ResizeTap> rows;  // One for each of the output's.
  std::vector<ResizeTap> columns;
};

}  // namespace temper::inline kernels
