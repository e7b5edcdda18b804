#include "kernels/cpu/matmul/operand.h"

#include <algorithm>
#include <cstring>

#include "core/arithmetic.h"
#include "kernels/cpu/chain/microkernels.h"

namespace temper::cpu {
namespace {

// An odd K is filled out with a zero.
void widen_to_pairs(const int8_t* from, int64_t stride, int64_t depth, float* to) {
  const int64_t contiguous = stride == 1 ? depth - depth % 2 : 0;
  for (int64_t k = 0; k < contiguous; ++k) {
    const int16_t wide = from[k];  // NOLINT(bugprone-signed-char-misuse): it is a number.
    std::memcpy(reinterpret_cast<std::byte*>(to) + k * sizeof wide, &wide, sizeof wide);
  }
  for (int64_t k = contiguous; k < depth; k += 2) {
    const std::array<int16_t, 2> pair{from[k * stride], k + 1 < depth ? from[(k + 1) * stride] : int8_t{0}};
    std::memcpy(to + k / 2, pair.data(), sizeof pair);
  }
}

}  // namespace

int64_t depth_in_words(const MatmulShape& shape) {
  return shape.product == Product::integers ? ceil_div(shape.k, 2) : shape.k;
}

StridedMatrix stored_lines(const MatmulShape& shape, const MatmulOperand& operand, const void* data,
                           int64_t matrix, int64_t line) {
  const int64_t offset = offset_of(matrix, shape.batch, operand.batch_strides) + line * operand.line_stride;
  const bool is_absent = shape.k == 0 || data == nullptr;  // As weights may be, once they are packed.
  return {is_absent ? data : static_cast<const std::byte*>(data) + offset * size_of(operand.dtype),
          operand.line_stride, operand.depth_stride};
}

// Floats keep their orientation, so that they are converted a stored row at a time.
StridedMatrix as_words(const MatmulShape& shape, DType dtype, StridedMatrix stored, MatmulPiece piece,
                       float* to, const Microkernels& microkernels) {
  if (piece.depth == 0) return stored;
  const int64_t size = size_of(dtype);
  const bool in_pairs = shape.product == Product::integers;
  const int64_t first = in_pairs ? 2 * piece.step : piece.step;
  const auto* const start = static_cast<const int8_t*>(stored.data) +
                            (piece.line * stored.line_stride + first * stored.depth_stride) * size;
  if (size == sizeof(float)) return {start, stored.line_stride, stored.depth_stride};

  const bool by_lines = in_pairs || stored.depth_stride == 1;
  const int64_t row_words = by_lines ? piece.depth : piece.lines;
  const int64_t row_bytes = (by_lines ? stored.line_stride : stored.depth_stride) * size;
  for (int64_t row = 0; row < (by_lines ? piece.lines : piece.depth); ++row) {
    const int8_t* const from = start + row * row_bytes;
    in_pairs ? widen_to_pairs(from, stored.depth_stride, std::min(2 * piece.depth, shape.k - first),
                              to + row * row_words)
             : microkernels.chain->widen(dtype, from, row_words, to + row * row_words);
  }
  return by_lines ? StridedMatrix{to, row_words, 1} : StridedMatrix{to, 1, row_words};
}

}  // namespace temper::cpu
