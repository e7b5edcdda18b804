#include "kernels/cpu/matmul_operand.h"

#include <cstring>

#include "core/arithmetic.h"

namespace temper::cpu {
namespace {

// An odd K is filled out with a zero.
void widen_to_pairs(const int8_t* from, int64_t stride, int64_t depth, float* to) {
  for (int64_t k = 0; k < depth; k += 2) {
    const std::array<int16_t, 2> pair{from[k * stride], k + 1 < depth ? from[(k + 1) * stride] : int8_t{0}};
    std::memcpy(to + k / 2, pair.data(), sizeof pair);
  }
}

}  // namespace

int64_t depth_in_words(const MatmulShape& shape) {
  return shape.product == Product::integers ? ceil_div(shape.k, 2) : shape.k;
}

WideOperand::WideOperand(const MatmulShape& shape, const MatmulOperand& stored, int64_t lines)
    : stored_(stored),
      wide_(stored),
      batch_(shape.batch),
      lines_(lines),
      depth_(shape.k),
      in_pairs_(shape.product == Product::integers) {
  if (size_of(stored.dtype) == sizeof(float)) return;
  for (size_t axis = 0; axis < batch_.size(); ++axis) {
    if (stored.batch_strides[axis] == 0) batch_[axis] = std::min<int64_t>(batch_[axis], 1);
  }
  // Floats keep their orientation, so that they are converted a stored row at a time.
  const int64_t depth = depth_in_words(shape);
  const bool depth_last = in_pairs_ || stored.depth_stride == 1;
  wide_ = {depth_last ? depth : 1, depth_last ? 1 : lines, broadcast_strides(batch_, shape.batch)};
  for (int64_t& stride : wide_.batch_strides) stride *= lines * depth;
  words_ = product(batch_) * lines * depth;
}

const void* WideOperand::widen(const void* from, float* to, Sharing sharing, const Leaves& leaves) const {
  if (words_ == 0) return from;
  constexpr int64_t least_shared_words = 1 << 16;
  const bool by_lines = in_pairs_ || stored_.depth_stride == 1;
  const int64_t rows = by_lines ? lines_ : depth_;
  const int64_t row_words = words_ / product(batch_) / rows;
  parallel_for(words_ < least_shared_words ? Sharing{} : sharing, product(batch_) * rows, [&](Range range) {
    for (int64_t row = range.begin; row < range.end; ++row) {
      const int64_t offset = offset_of(row / rows, batch_, stored_.batch_strides) +
                             row % rows * (by_lines ? stored_.line_stride : stored_.depth_stride);
      const auto* const start = static_cast<const int8_t*>(from) + offset * size_of(stored_.dtype);
      if (in_pairs_) {
        widen_to_pairs(start, stored_.depth_stride, depth_, to + row * row_words);
      } else {
        leaves.convert.widen(stored_.dtype, start, row_words, to + row * row_words);
      }
    }
  });
  return to;
}

}  // namespace temper::cpu
