#include <cmath>

#include "kernels/reference/reference.h"

namespace temper::reference {

Reference reduce(const ReduceShape& shape, const float* x) {
  Shape kept = shape.input;
  Shape summed = shape.input;
  for (size_t axis = 0; axis < kept.size(); ++axis) (shape.reduced[axis] ? kept : summed)[axis] = 1;

  // One pass over the input, in its own order, adds each element to the output that it belongs to.
  std::vector<Expected> sums(product(kept));
  const Shape strides = broadcast_strides(kept, shape.input);
  const int64_t row_length = kept.empty() ? 1 : shape.input.back();
  const int64_t step = kept.empty() ? 0 : strides.back();
  for (int64_t row = 0, elements = product(shape.input); row < elements; row += row_length) {
    const int64_t first = offset_of(row, shape.input, strides);
    for (int64_t i = 0; i < row_length; ++i) {
      Expected& sum = sums[first + i * step];
      sum.value += x[row + i];
      sum.scale += std::abs(x[row + i]);
    }
  }

  const double divisor = shape.mean ? static_cast<double>(product(summed)) : 1;
  return [divisor, sums = std::move(sums)](int64_t index) -> Expected {
    return {sums[index].value / divisor, sums[index].scale / divisor};
  };
}

}  // namespace temper::reference
