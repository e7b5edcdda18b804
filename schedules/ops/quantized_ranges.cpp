#include "schedules/ops/quantized_ranges.h"

#include <algorithm>
#include <cmath>

namespace temper::inline schedules {

int64_t middle_of(DType dtype) { return dtype == DType::u8 ? 128 : dtype == DType::u4 ? 8 : 0; }

double deviation_of(DType dtype) { return std::ldexp(1 / std::sqrt(12.0), static_cast<int>(bits_of(dtype))); }

TestInputs quantized_range(int64_t center) {
  return {.least = center - 3, .most = center + 3, .role = InputRole::quantized};
}

// In a product, the two operands' distances from the middle are multiplied, and added up along all of K.
TestInputs zero_point_range(DType dtype) {
  const int64_t middle = middle_of(dtype);
  const int64_t reach = bits_of(dtype) < 8 ? 2 : 4;
  return {.low = static_cast<double>(middle - reach),
          .high = static_cast<double>(middle + reach),
          .least = middle,
          .most = middle,
          .with_zero = true,
          .role = InputRole::zero_point};
}

TestInputs result_zero_point_range(DType dtype) {
  TestInputs range = zero_point_range(dtype);
  ++range.most;
  range.role = InputRole::result_zero_point;
  return range;
}

TestInputs scale_range(double usual) {
  return {.low = 0.75 * usual, .high = 1.25 * usual, .least = 1, .most = 2, .role = InputRole::scale};
}

TestInputs result_scale_range(double usual) {
  return {.low = 0.75 * usual, .high = 1.25 * usual, .least = 2, .most = 4, .role = InputRole::result_scale};
}

TestInputs weight_scale_range(DType dtype, double terms) {
  return scale_range(0.5 / deviation_of(dtype) / std::sqrt(std::max(terms, 1.0)));
}

}  // namespace temper::inline schedules
