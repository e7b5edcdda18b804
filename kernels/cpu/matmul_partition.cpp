#include "kernels/cpu/matmul_partition.h"

#include <algorithm>
#include <numeric>

#include "core/arithmetic.h"

namespace temper::cpu {

int64_t MatmulPartition::Cut::steps() const { return std::max<int64_t>(1, ceil_div(size, step)); }

int64_t MatmulPartition::Cut::start(int64_t part) const {
  return std::min(size, part_start(steps(), parts, part) * step);
}

MatmulPartition::MatmulPartition(const Matmul& matmul, Needs needs, const Leaves& leaves)
    : matmul_(matmul),
      leaves_(&leaves),
      a_(matmul.shape, matmul.shape.a, matmul.shape.m),
      b_(matmul.shape, matmul.shape.b, matmul.shape.n),
      widens_b_(needs.wide_b),
      after_(matmul.after, leaves),
      is_staged_(matmul.shape.product == Product::integers ? !matmul.after.steps.empty()
                                                           : !after_.is_plain()),
      rows_{.size = matmul.shape.m, .step = needs.row_step, .block = matmul.shape.m},
      columns_{.size = matmul.shape.n, .step = needs.column_step, .block = matmul.shape.n} {
  cut_into_tasks();
  if (is_staged_) {
    // A block that waits for the chain takes about a quarter of an L2 cache.
    constexpr int64_t side = 192;
    rows_.block = std::clamp<int64_t>(rows_.size, 1, side);
    columns_.block = std::min(round_up(side * side / rows_.block, columns_.step), columns_.size);
    staged_y_ = workspace.add(rows_.block * columns_.block, matmul.sharing.threads);
  }
  wide_a_part_ = workspace.add(a_.words());
  wide_b_part_ = workspace.add(widens_b_ ? b_.words() : 0);
}

void MatmulPartition::cut_into_tasks() {
  const Sharing& sharing = matmul_.sharing;
  const Split split = matmul_.split;
  // A small batch is cut so that every thread gets the same number of blocks.
  const int64_t matrices = std::max<int64_t>(1, product(shape().batch));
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

void MatmulPartition::run(const Tensors& tensors, FunctionRef<void(const MatmulBlock&, Place)> body) const {
  const MatmulShape& s = shape();
  if (s.m == 0 || s.n == 0) return;
  const void* const a = a_.widen(tensors.inputs[0], wide_a_part_.in(tensors), matmul_.sharing, *leaves_);
  const void* const b = widens_b_
                            ? b_.widen(tensors.inputs[1], wide_b_part_.in(tensors), matmul_.sharing, *leaves_)
                            : tensors.inputs[1];

  const auto run_block = [&](int64_t matrix, int64_t row, int64_t rows, int64_t column, int64_t columns,
                             int64_t slot) {
    const auto operand = [&](const void* data, const MatmulOperand& layout, int64_t line) {
      const int64_t offset = offset_of(matrix, s.batch, layout.batch_strides) + line * layout.line_stride;
      const void* start =
          s.k == 0 ? data : static_cast<const std::byte*>(data) + offset * size_of(layout.dtype);
      return StridedMatrix{start, layout.line_stride, layout.depth_stride};
    };
    const Patch output{(matrix * s.m + row) * s.n + column, rows, columns, s.n};
    const Rows<float> y = is_staged_ ? Rows<float>{staged_y_.in(tensors, slot), columns}
                                     : Rows<float>{static_cast<float*>(tensors.y) + output.at, s.n};
    body({.a = operand(a, a_.layout(), row),
          .b = operand(b, widens_b_ ? b_.layout() : s.b, column),
          .bias = matmul_.bias ? static_cast<const float*>(tensors.inputs[*matmul_.bias]) + column : nullptr,
          .y = y.data,
          .y_stride = y.stride,
          .rows = rows,
          .columns = columns,
          .depth = depth_in_words(s)},
         {.first_column = column, .slot = slot});
    if (!is_staged_) return;
    if (s.product == Product::integers) leaves_->convert.widen(DType::i32, y.data, rows * columns, y.data);
    after_.write(tensors.inputs, y.data, output, tensors.y);
  };

  const int64_t parts = rows_.parts * columns_.parts;
  parallel_for(matmul_.sharing, product(s.batch) * parts, [&](Range range) {
    for (int64_t item = range.begin; item < range.end; ++item) {
      const int64_t row_part = item % rows_.parts;
      const int64_t column_part = item % parts / rows_.parts;
      const int64_t end_row = rows_.start(row_part + 1);
      const int64_t end_column = columns_.start(column_part + 1);
      for (int64_t row = rows_.start(row_part); row < end_row; row += rows_.block) {
        for (int64_t column = columns_.start(column_part); column < end_column; column += columns_.block) {
          run_block(item / parts, row, std::min(rows_.block, end_row - row), column,
                    std::min(columns_.block, end_column - column), range.slot);
        }
      }
    }
  });
}

}  // namespace temper::cpu
