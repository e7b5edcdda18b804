// An operand of a matrix product, in the 32-bit words that the tiles multiply.
#pragma once

#include "kernels/cpu/leaves.h"
#include "kernels/shapes.h"

namespace temper::cpu {

// K, in words.
int64_t depth_in_words(const MatmulShape& shape);

// Otherwise it is words already, and is used where it lies.
inline bool is_narrow(const MatmulOperand& operand) { return size_of(operand.dtype) != sizeof(float); }

// The stored matrix of the batch, from that line on.
StridedMatrix stored_lines(const MatmulShape& shape, const MatmulOperand& operand, const void* data,
                           int64_t matrix, int64_t line);

// Gives that many stored lines as words. Narrow ones are put in `to`.
StridedMatrix as_words(const MatmulShape& shape, const MatmulOperand& operand, StridedMatrix stored,
                       int64_t lines, float* to, const Leaves& leaves);

}  // namespace temper::cpu
