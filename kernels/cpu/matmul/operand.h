// An operand of a matrix product, in the 32-bit words that the tiles multiply.
#pragma once

#include "kernels/cpu/matmul/microkernels.h"
#include "kernels/shapes/matmul.h"

namespace temper::cpu {

// K, in words.
int64_t depth_in_words(const MatmulShape& shape);

// Otherwise it is words already, and is used where it lies.
inline bool is_narrow(const MatmulOperand& operand) { return size_of(operand.dtype) != sizeof(float); }

// The stored matrix of the batch, from that line on.
StridedMatrix stored_lines(const MatmulShape& shape, const MatmulOperand& operand, const void* data,
                           int64_t matrix, int64_t line);

// Some lines, and some steps of K, which count words.
struct MatmulPiece {
  int64_t line;
  int64_t lines;
  int64_t step;
  int64_t depth;
};

// Gives a piece of a stored matrix as words. A narrow one is put in `to`.
StridedMatrix as_words(const MatmulShape& shape, DType dtype, StridedMatrix stored, MatmulPiece piece,
                       float* to, const Microkernels& microkernels);

}  // namespace temper::cpu
