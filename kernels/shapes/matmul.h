// A batch of matrix products: dense, batch_matmul and binary_dense.
#pragma once

#include "core/tensor/tensor.h"

namespace temper::inline kernels {

// What a matrix product multiplies. Each kind is held in 32-bit words along K.
enum class Product : uint8_t {
  floats,
  integers,    // Two i16 a word, summed into an i32.
  bits,        // 32 signs a word.
  bf16_pairs,  // Two bf16 a word, summed into an f32. No op has it: a kernel may take its floats so.
};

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

}  // namespace temper::inline kernels
