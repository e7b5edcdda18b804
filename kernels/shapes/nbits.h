// Matrices of 4-bit or 8-bit integers that are quantised in blocks, and the ops that read them.
#pragma once

#include "kernels/shapes/quantized.h"

namespace temper::inline kernels {

// Element k of a line stands for (integer - zero point) * scale, with the scale and the zero point of block
// k / block_size of that line. The last block may be short.
struct BlockedMatrix {
  int64_t lines = 0;
  int64_t depth = 0;  // As it is stored, which may be more than an op reads.
  int64_t block_size = 32;
  // The integers are [lines, depth], and the scales and zero points [lines, blocks]. Otherwise all three are
  // transposed.
  bool depth_last = true;
  DType dtype = DType::u4;
  DType scale_dtype = DType::f32;
  DType zero_point_dtype = DType::u4;  // That of the integers, or a float.
  bool has_zero_points = false;        // Without them it is 0 if the dtype is signed, and else 8 or 128.
};

// Y[m, n] = X[m, k] * W[n, k]^T + bias. The inputs are x, w, the scales, and then any zero points and bias.
struct NbitsShape {
  int64_t m = 0;
  int64_t k = 0;
  BlockedMatrix w;  // It has n lines.
  DType x = DType::f32;
  bool may_quantize_x = false;  // To 8 bits, in blocks: the model's accuracy_level is 4.
};

// Row i of Y is line indices[i] of the table. The inputs are the table, the indices, the scales, and then any
// zero points.
struct GatherQuantizedShape {
  BlockedMatrix table;
  int64_t indices = 0;
  DType index_dtype = DType::i64;
};

}  // namespace temper::inline kernels
