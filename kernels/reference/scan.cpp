#include "kernels/reference/scan.h"

#include <cmath>

namespace temper::reference {

Reference scan(const ScanShape& shape, const Input& x) {
  const auto [outer, length, inner] = shape.axis;
  std::vector<Expected> sums(outer * length * inner);
  for (int64_t line = 0; line < outer * inner && length > 0; ++line) {
    Expected sum;
    for (int64_t step = 0; step < length; ++step) {
      const int64_t at =
          (line / inner * length + (shape.reverse ? length - 1 - step : step)) * inner + line % inner;
      const Expected next{sum.value + x[at], sum.scale + std::abs(x[at])};
      sums[at] = with_rounding_growth(shape.exclusive ? sum : next, static_cast<double>(step));
      sum = next;
    }
  }
  return [sums = std::move(sums)](int64_t index) { return sums[index]; };
}

}  // namespace temper::reference
