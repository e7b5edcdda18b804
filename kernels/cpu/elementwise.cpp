#include "kernels/cpu/elementwise.h"

#include <algorithm>

#include "core/arithmetic.h"

namespace temper::cpu {

Elementwise::Elementwise(const ElementwiseShape& shape, const ElementwiseKnobs& knobs, const Leaves& leaves)
    : function_(shape.function), knobs_(knobs), leaves_(&leaves) {
  const std::array strides{broadcast_strides(shape.inputs.front(), shape.output),
                           broadcast_strides(shape.inputs.back(), shape.output)};
  for (size_t axis = 0; axis < shape.output.size(); ++axis) {
    const int64_t size = shape.output[axis];
    if (size == 1) continue;
    const auto continues = [&](size_t input) {
      return strides_[input].back() == strides[input][axis] * size;
    };
    if (shape_.empty() || !continues(0) || !continues(1)) {
      shape_.push_back(1);
      for (Shape& merged : strides_) merged.emplace_back();
    }
    shape_.back() *= size;
    for (size_t input = 0; input < strides_.size(); ++input) strides_[input].back() = strides[input][axis];
  }
  while (shape_.size() < 2) {
    shape_.insert(shape_.begin(), 1);
    for (Shape& merged : strides_) merged.insert(merged.begin(), 1);
  }
}

void Elementwise::operator()(const float* first, const float* second, float* y) const {
  constexpr int64_t step = 64;  // Tasks meet on cache lines.
  const int64_t elements = product(shape_);
  const int64_t columns = shape_.back();
  const size_t row_axis = shape_.size() - 2;

  parallel_for(knobs_.sharing, ceil_div(elements, step), [&](Range range) {
    const int64_t end = std::min(elements, range.end * step);
    for (int64_t at = range.begin * step; at < end;) {
      const auto input = [&](const float* data, const Shape& strides) {
        return ElementwiseInput{data + offset_of(at, shape_, strides), strides[row_axis],
                                strides.back() == 0};
      };
      // Whole rows up to the end of their axis, or else the piece of a row that the task starts or ends in.
      const int64_t row_length = std::min(columns - at % columns, end - at);
      const int64_t rows_left = shape_[row_axis] - at / columns % shape_[row_axis];
      const int64_t rows = row_length == columns ? std::min(rows_left, (end - at) / columns) : 1;
      leaves_->elementwise({.function = function_,
                            .inputs = {input(first, strides_[0]), input(second, strides_[1])},
                            .y = y + at,
                            .rows = rows,
                            .columns = row_length,
                            .unroll = knobs_.unroll,
                            .bypass_cache = knobs_.bypass_cache});
      at += rows * row_length;
    }
  });
}

}  // namespace temper::cpu
