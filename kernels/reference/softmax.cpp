#include <algorithm>
#include <cmath>

#include "kernels/reference/reference.h"

namespace temper::reference {

Reference softmax(const AxisShape& shape, const float* x) {
  struct Line {
    double max = -HUGE_VAL;
    double sum = 0;
  };
  const auto line_of = [shape](int64_t index) {
    return index / (shape.length * shape.inner) * shape.inner + index % shape.inner;
  };

  // A NaN, +inf, or a line of only -inf reaches the sum as a NaN, and from there the whole line.
  const int64_t elements = shape.outer * shape.length * shape.inner;
  std::vector<Line> lines(elements == 0 ? 0 : shape.outer * shape.inner);
  for (int64_t i = 0; i < elements; ++i) {
    Line& line = lines[line_of(i)];
    line.max = std::max<double>(line.max, x[i]);
  }
  for (int64_t i = 0; i < elements; ++i) {
    Line& line = lines[line_of(i)];
    line.sum += std::exp(x[i] - line.max);
  }

  return [x, line_of, lines = std::move(lines)](int64_t index) -> Expected {
    const Line& line = lines[line_of(index)];
    const double exponent = x[index] - line.max;
    const double value = std::exp(exponent) / line.sum;
    // The rounding of a large exponent is magnified in its power.
    return {value, value == 0 ? 0 : value * (1 - exponent / 16)};
  };
}

}  // namespace temper::reference
