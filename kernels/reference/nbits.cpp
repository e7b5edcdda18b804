#include "kernels/reference/nbits.h"

#include <algorithm>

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

  // Calls body(k, value) for the elements [first, end) of a line.
  template <class Body>
  void for_each(int64_t line, int64_t first, int64_t end, const Body& body) const {
    const double middle = matrix.dtype == DType::u4 ? 8 : matrix.dtype == DType::u8 ? 128 : 0;
    for (int64_t k = first; k < end;) {
      const int64_t block = k / matrix.block_size;
      const int64_t at = offset(line, block, ceil_div(matrix.depth, matrix.block_size));
      const double scale = scales[at];
      const double zero_point = matrix.has_zero_points ? zero_points[at] : middle;
      for (; k < std::min(end, (block + 1) * matrix.block_size); ++k)
        body(k, (integers[offset(line, k, matrix.depth)] - zero_point) * scale);
    }
  }
};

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

Reference gather_quantized(const GatherQuantizedShape& shape, std::span<const Input> inputs) {
  return [indices = inputs[1], table = BlockedValues(shape.table, 0, inputs)](int64_t index) {
    const auto [row, column] = divide(index, table.matrix.depth);
    const auto line = static_cast<int64_t>(indices[row]);
    Expected result;
    table.for_each(line < 0 ? line + table.matrix.lines : line, column, column + 1,
                   [&](int64_t /*k*/, double value) { result = {value, std::abs(value)}; });
    return result;
  };
}

}  // namespace temper::reference
