#include "kernels/reference/nbits.h"

#include <algorithm>
#include <bit>

#include "core/arithmetic.h"

namespace temper::reference {
namespace {

// The real numbers that a blocked matrix stands for.
struct BlockedValues {
  BlockedMatrix matrix;
  Input integers;
  Input scales;
  Input zero_points;

  BlockedValues(const BlockedMatrix& given, size_t input, std::span<const Input> inputs)
      : matrix(given),
        integers(inputs[input]),
        scales(inputs[2]),
        zero_points(given.has_zero_points ? inputs[3] : Input{}) {}

  int64_t offset(int64_t line, int64_t position, int64_t length) const {
    return matrix.depth_last ? line * length + position : position * matrix.lines + line;
  }

  double middle() const { return matrix.dtype == DType::u4 ? 8 : matrix.dtype == DType::u8 ? 128 : 0; }

  // What the middle of the integers' range stands for, beside element k.
  double middle_value(int64_t line, int64_t k) const {
    const int64_t at = offset(line, k / matrix.block_size, ceil_div(matrix.depth, matrix.block_size));
    return matrix.has_zero_points ? (middle() - zero_points[at]) * scales[at] : 0;
  }

  // Calls body(k, value) for the elements [first, end) of a line.
  template <class Body>
  void for_each(int64_t line, int64_t first, int64_t end, const Body& body) const {
    for (int64_t k = first; k < end;) {
      const int64_t block = k / matrix.block_size;
      const int64_t at = offset(line, block, ceil_div(matrix.depth, matrix.block_size));
      const double scale = scales[at];
      const double zero_point = matrix.has_zero_points ? zero_points[at] : middle();
      for (; k < std::min(end, (block + 1) * matrix.block_size); ++k)
        body(k, (integers[offset(line, k, matrix.depth)] - zero_point) * scale);
    }
  }
};

// The terms [first, end) of a result, whose row of x starts at `row`. They share a scale of x.
Expected quantized_terms(const Input& x, int64_t row, const BlockedValues& w, int64_t line, int64_t first,
                         int64_t end) {
  float greatest = 0;
  double greatest_error = 0;
  for (int64_t k = first; k < end; ++k) {
    const auto value = static_cast<float>(x[row + k]);
    if (!std::isfinite(value)) return {NAN, NAN};
    greatest = std::max(greatest, std::abs(value));
    greatest_error = std::max(greatest_error, x.error(row + k));
  }
  const auto scale = std::bit_cast<float>(std::bit_cast<uint32_t>(std::max(greatest / 127, 0x1p-126F)) & ~3U);
  // Kernels multiply by the integers' distance from the middle, and add the middle's share afterwards.
  const double middle = w.middle_value(line, first);
  Expected sum{0, greatest > 0x1p110F ? HUGE_VAL : 0};
  w.for_each(line, first, end, [&](int64_t k, double weight) {
    const float steps = static_cast<float>(x[row + k]) * (1 / scale);
    const double rounded = std::nearbyint(steps);
    sum.value += rounded * scale * weight;
    sum.scale += std::abs(rounded * scale) * (std::abs(weight - middle) + std::abs(middle));
    if (greatest_error == 0) return;
    // An error may tip a rounding, by moving the element or the scale.
    const double slack = 2 * greatest_error / scale + 0x1p-13;
    if (std::abs(steps - rounded) + slack >= 0.5) sum.jump += (scale + 2 * greatest_error) * std::abs(weight);
  });
  return sum;
}

}  // namespace

Reference nbits_dense(const NbitsShape& shape, std::span<const Input> inputs) {
  return [shape, x = inputs[0], w = BlockedValues(shape.w, 1, inputs)](int64_t index) {
    const int64_t row = index / shape.w.lines * shape.k;
    Expected sum;
    w.for_each(index % shape.w.lines, 0, shape.k, [&](int64_t k, double weight) {
      const double term = x[row + k] * weight;
      sum = {sum.value + term, sum.scale + std::abs(term)};
    });
    return with_rounding_growth(sum, static_cast<double>(shape.k));
  };
}

Reference nbits_dense_in_bytes(const NbitsShape& shape, std::span<const Input> inputs) {
  const int64_t block = std::clamp<int64_t>(shape.k, 1, shape.w.block_size);
  const int64_t part = round_up(ceil_div(block, ceil_div(block, 256)), 8);
  return [shape, block, part, x = inputs[0], w = BlockedValues(shape.w, 1, inputs)](int64_t index) {
    const auto [row, line] = divide(index, shape.w.lines);
    Expected sum;
    for (int64_t first = 0, end = 0; first < shape.k; first = end) {
      end = std::min({shape.k, first + part, round_up(first + 1, block)});
      const Expected terms = quantized_terms(x, row * shape.k, w, line, first, end);
      sum = {sum.value + terms.value, sum.scale + terms.scale, sum.jump + terms.jump};
    }
    return Expected{sum.value, with_rounding_growth(sum, static_cast<double>(shape.k)).scale, sum.jump};
  };
}

Reference gather_quantized(const GatherQuantizedShape& shape, std::span<const Input> inputs) {
  return [indices = inputs[1], table = BlockedValues(shape.table, 0, inputs)](int64_t index) {
    const auto [row, column] = divide(index, table.matrix.depth);
    // In a chain, an earlier stage may give any index. Kernels clamp it.
    const auto lines = static_cast<double>(table.matrix.lines);
    const double line = std::fmin(std::fmax(indices[row] + (indices[row] < 0 ? lines : 0), 0), lines - 1);
    Expected result;
    table.for_each(static_cast<int64_t>(line), column, column + 1,
                   [&](int64_t /*k*/, double value) { result = {value, std::abs(value)}; });
    return result;
  };
}

}  // namespace temper::reference
