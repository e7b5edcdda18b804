#include "kernels/cpu/matmul_partition.h"

#include <algorithm>
#include <numeric>

#include "core/arithmetic.h"

namespace temper::cpu {

int64_t MatmulPartition::Cut::steps() const { return std::max<int64_t>(1, ceil_div(size, step)); }

int64_t MatmulPartition::Cut::start(int64_t part) const {
  return std::min(size, part_start(steps(), parts, part) * step);
}

MatmulPartition::MatmulPartition(MatmulShape shape, Sharing sharing, Split split, int64_t row_step,
                                 int64_t column_step)
    : shape_(std::move(shape)),
      sharing_(sharing),
      rows_{shape_.m, row_step},
      columns_{shape_.n, column_step} {
  // A small batch is cut so that every thread gets the same number of blocks.
  const int64_t matrices = std::max<int64_t>(1, product(shape_.batch));
  int64_t parts = ceil_div(sharing.total_tasks(), matrices);
  if (matrices < 4 * sharing.threads) {
    parts = round_up(parts, sharing.threads / std::gcd(sharing.threads, matrices));
  }

  // The favoured side takes all the parts that it has room for, and the other side takes the rest.
  int64_t favoured_parts = parts;
  for (int64_t factor = 2; split == Split::both && factor * factor <= parts; ++factor) {
    if (parts % factor == 0) favoured_parts = parts / factor;
  }
  Cut& favoured = split == Split::rows ? rows_ : columns_;
  Cut& other = split == Split::rows ? columns_ : rows_;
  favoured.parts = std::min(favoured_parts, favoured.steps());
  other.parts = std::min(ceil_div(parts, favoured.parts), other.steps());
}

void MatmulPartition::run(const MatmulTensors& tensors,
                          FunctionRef<void(const MatmulBlock&, Place)> body) const {
  const MatmulShape& s = shape_;
  if (s.m == 0 || s.n == 0) return;
  const int64_t parts = rows_.parts * columns_.parts;
  parallel_for(sharing_, product(s.batch) * parts, [&](Range range) {
    for (int64_t item = range.begin; item < range.end; ++item) {
      const int64_t matrix = item / parts;
      const int64_t row_part = item % rows_.parts;
      const int64_t column_part = item % parts / rows_.parts;
      const int64_t row = rows_.start(row_part);
      const int64_t column = columns_.start(column_part);
      const auto operand = [&](const float* data, const MatmulOperand& strides, int64_t line) {
        const int64_t offset = offset_of(matrix, s.batch, strides.batch_strides) + line * strides.line_stride;
        return StridedMatrix{data + offset, strides.line_stride, strides.depth_stride};
      };
      body({.a = operand(tensors.a, s.a, row),
            .b = operand(tensors.b, s.b, column),
            .bias = tensors.bias != nullptr ? tensors.bias + column : nullptr,
            .y = tensors.y + (matrix * s.m + row) * s.n + column,
            .y_stride = s.n,
            .rows = rows_.start(row_part + 1) - row,
            .columns = columns_.start(column_part + 1) - column,
            .depth = s.k},
           {.first_column = column, .slot = range.slot});
    }
  });
}

}  // namespace temper::cpu
