#include "kernels/cpu/matmul/operand.h"

#include <algorithm>
#include <cstring>

#include "core/arithmetic.h"
#include "kernels/cpu/chain/microkernels.h"

namespace temper::cpu {
namespace {

// Puts two steps of K in each word, as 16 bits each. An odd K is filled out with a zero.
template <class Stored>
StridedMatrix as_pairs(StridedMatrix stored, int64_t lines, int64_t terms, float* to) {
  const auto* const from = static_cast<const Stored*>(stored.data);
  const auto put = [to](int64_t word, Stored low, Stored high) {
    // NOLINTNEXTLINE(bugprone-signed-char-misuse): they are numbers.
    const uint32_t pair = static_cast<uint16_t>(low) | static_cast<uint32_t>(high) << 16;
    std::memcpy(to + word, &pair, sizeof pair);
  };
  const int64_t whole = terms / 2;
  const int64_t words = ceil_div(terms, 2);
  const bool by_lines = stored.depth_stride == 1;
  for (int64_t line = 0; by_lines && line < lines; ++line) {
    const Stored* const own = from + line * stored.line_stride;
    if constexpr (sizeof(Stored) == 2) {
      std::memcpy(to + line * words, own, whole * sizeof(float));
    } else {
      for (int64_t k = 0; k < whole; ++k) put(line * words + k, own[2 * k], own[2 * k + 1]);
    }
  }
  for (int64_t k = 0; !by_lines && k < whole; ++k) {
    const Stored* const low = from + 2 * k * stored.depth_stride;
    const Stored* const high = low + stored.depth_stride;
    for (int64_t line = 0; line < lines; ++line) put(k * lines + line, low[line], high[line]);
  }
  const StridedMatrix pairs = by_lines ? StridedMatrix{to, words, 1} : StridedMatrix{to, 1, lines};
  for (int64_t line = 0; whole < words && line < lines; ++line) {
    put(line * pairs.line_stride + whole * pairs.depth_stride,
        from[line * stored.line_stride + 2 * whole * stored.depth_stride], 0);
  }
  return pairs;
}

bool is_in_pairs(const MatmulShape& shape) {
  return shape.product == Product::integers || shape.product == Product::bf16_pairs;
}

}  // namespace

int64_t depth_in_words(const MatmulShape& shape) {
  return is_in_pairs(shape) ? ceil_div(shape.k, 2) : shape.k;
}

StridedMatrix stored_lines(const MatmulShape& shape, const MatmulOperand& operand, const void* data,
                           int64_t matrix, int64_t line) {
  const int64_t offset = offset_of(matrix, shape.batch, operand.batch_strides) + line * operand.line_stride;
  const bool is_absent = shape.k == 0 || data == nullptr;  // As weights may be, once they are packed.
  return {is_absent ? data : static_cast<const std::byte*>(data) + offset * size_of(operand.dtype),
          operand.line_stride, operand.depth_stride};
}

// A matrix keeps its orientation, so that it is converted a stored row at a time.
StridedMatrix as_words(const MatmulShape& shape, DType dtype, StridedMatrix stored, MatmulPiece piece,
                       float* to, const Microkernels& microkernels) {
  if (piece.depth == 0) return stored;
  const int64_t size = size_of(dtype);
  const bool in_pairs = is_in_pairs(shape);
  const int64_t first = in_pairs ? 2 * piece.step : piece.step;
  const auto* const start = static_cast<const int8_t*>(stored.data) +
                            (piece.line * stored.line_stride + first * stored.depth_stride) * size;
  if (size == sizeof(float)) return {start, stored.line_stride, stored.depth_stride};
  if (in_pairs) {
    return (size == 1 ? as_pairs<int8_t>
                      : as_pairs<uint16_t>)({start, stored.line_stride, stored.depth_stride}, piece.lines,
                                            std::min(2 * piece.depth, shape.k - first), to);
  }

  const bool by_lines = stored.depth_stride == 1;
  const int64_t row_words = by_lines ? piece.depth : piece.lines;
  const int64_t row_bytes = (by_lines ? stored.line_stride : stored.depth_stride) * size;
  for (int64_t row = 0; row < (by_lines ? piece.lines : piece.depth); ++row)
    microkernels.chain->widen(dtype, start + row * row_bytes, row_words, to + row * row_words);
  return by_lines ? StridedMatrix{to, row_words, 1} : StridedMatrix{to, 1, row_words};
}

}  // namespace temper::cpu
