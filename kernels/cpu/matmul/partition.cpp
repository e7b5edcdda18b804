#include "kernels/cpu/matmul/partition.h"

#include <algorithm>
#include <functional>
#include <numeric>

#include "core/arithmetic.h"

namespace temper::cpu {

int64_t MatmulPartition::Cut::steps() const { return std::max<int64_t>(1, ceil_div(size, step)); }

int64_t MatmulPartition::Cut::start(int64_t part) const {
  if (part == 0 || part == parts) return part == 0 ? 0 : size;
  return std::min(size, part_start(steps(), parts, part) * step);
}

MatmulPartition::MatmulPartition(const Matmul& matmul, Needs needs, const Microkernels& microkernels)
    : matmul_(matmul),
      microkernels_(&microkernels),
      widens_a_(needs.wide_a && is_narrow(matmul.shape.a)),
      after_(matmul.after, microkernels),
      is_staged_(matmul.shape.product == Product::integers ? !matmul.after.steps.empty()
                                                           : !after_.is_plain()),
      is_rounded_(needs.fills_rounded && matmul.after.steps.empty() && matmul.after.output == DType::bf16),
      widens_bias_(matmul.bias && size_of(matmul.after.inputs[*matmul.bias].dtype) != float_bytes),
      part_depth_(matmul.shape.product == Product::floats && matmul.shape.k > needs.longest_sum
                      ? round_up(ceil_div(matmul.shape.k, ceil_div(matmul.shape.k, needs.longest_sum)),
                                 cache_line_bytes / float_bytes)
                      : 0),
      grid_{product(matmul.shape.batch),
            {.size = matmul.shape.m, .step = needs.row_step, .block = matmul.shape.m},
            {.size = matmul.shape.n, .step = needs.column_step, .block = matmul.shape.n}} {
  cut_into_tasks(grid_);
  cut_into_blocks();
  const int64_t block_floats = grid_.rows.block * grid_.columns.block;
  const int64_t threads = matmul.sharing.threads;
  const int64_t depth = depth_in_words(shape());
  staged_y_ = workspace.add(is_staged_ ? block_floats : 0, threads);
  partial_y_ = workspace.add(part_depth_ != 0 ? block_floats : 0, threads);
  wide_bias_ = workspace.add(widens_bias_ ? grid_.columns.block : 0, threads);
  wide_a_part_ = workspace.add(widens_a_ ? grid_.rows.block * depth : 0, threads);
}

void MatmulPartition::cut_into_blocks() {
  Cut& rows = grid_.rows;
  Cut& columns = grid_.columns;
  const auto limit = [](Cut& cut, int64_t most) {
    cut.block = std::min(cut.block, std::max(cut.step, most - most % cut.step));
  };
  const int64_t depth = std::max<int64_t>(depth_in_words(shape()), 1);
  constexpr int64_t most_widened_words = 1 << 19;
  if (widens_a_) limit(rows, most_widened_words / depth);
  if (part_depth_ != 0) {
    constexpr int64_t partial_side = 1024;
    limit(rows, partial_side);
    limit(columns, partial_side * partial_side / std::max<int64_t>(rows.block, 1));
  }
  if (!is_staged_) return;
  // A block that waits for the chain stays in L2, at under 300 KB. A chain is fastest on whole rows,
  // which a block gets if B is small enough to be read again for every few of them.
  constexpr int64_t side = 192;
  const bool has_whole_rows = columns.size * std::max(depth, 2 * rows.step) <= 2 * side * side;
  if (has_whole_rows) return limit(rows, side * side / std::max<int64_t>(columns.size, 1));
  // Each block of rows reads all of B again, so none is left much shorter than the others.
  const int64_t task_rows = ceil_div(rows.steps(), rows.parts) * rows.step;
  const int64_t row_blocks = std::max<int64_t>((task_rows + side / 2) / side, 1);
  limit(rows, round_up(ceil_div(task_rows, row_blocks), rows.step));
  limit(columns, 2 * side * side / std::max<int64_t>(rows.block, 1));
}

void MatmulPartition::cut_into_tasks(Grid& grid) const {
  const Sharing& sharing = matmul_.sharing;
  const Split split = matmul_.split;
  // A small batch is cut so that every thread gets the same number of blocks.
  const int64_t matrices = std::max<int64_t>(1, grid.matrices);
  int64_t parts = ceil_div(sharing.total_tasks(), matrices);
  if (matrices < 4 * sharing.threads) {
    parts = round_up(parts, sharing.threads / std::gcd(sharing.threads, matrices));
  }

  // The favoured side takes all the parts that it has room for, and the other side takes the rest.
  int64_t favoured_parts = parts;
  for (int64_t factor = 2; split == Split::both && factor * factor <= parts; ++factor) {
    if (parts % factor == 0) favoured_parts = parts / factor;
  }
  Cut& favoured = split == Split::rows ? grid.rows : grid.columns;
  Cut& other = split == Split::rows ? grid.columns : grid.rows;
  favoured.parts = std::min(favoured_parts, favoured.steps());
  other.parts = std::min(ceil_div(parts, favoured.parts), other.steps());
}

void MatmulPartition::run(const Tensors& tensors, FunctionRef<void(const MatmulBlock&, Place)> body) const {
  if (tensors.extents.empty()) return run_grid(grid_, tensors, body);
  Grid grid = grid_;
  grid.matrices = tensors.extents[0];
  grid.rows.size = tensors.extents[1];
  grid.columns.size = tensors.extents[2];
  if (matmul_.sharing.threads > 1) cut_into_tasks(grid);
  run_grid(grid, tensors, body);
}

void MatmulPartition::run_grid(const Grid& grid, const Tensors& tensors,
                               FunctionRef<void(const MatmulBlock&, Place)> body) const {
  if (grid.rows.size == 0 || grid.columns.size == 0) return;
  parallel_for(matmul_.sharing, grid.matrices * grid.rows.parts * grid.columns.parts, [&](Range range) {
    for (int64_t item = range.begin; item < range.end; ++item)
      run_item(grid, tensors, item, range.slot, body);
  });
}

void MatmulPartition::run_item(const Grid& grid, const Tensors& tensors, int64_t item, int64_t slot,
                               FunctionRef<void(const MatmulBlock&, Place)> body) const {
  const MatmulShape& s = shape();
  const auto& [matrices, rows, columns] = grid;
  const auto [matrix, part] = divide(item, rows.parts * columns.parts);
  const auto [column_part, row_part] = divide(part, rows.parts);

  const int64_t end_row = rows.start(row_part + 1);
  const int64_t end_column = columns.start(column_part + 1);
  MatmulBlock block{.depth = depth_in_words(s)};
  for (int64_t row = rows.start(row_part); row < end_row; row += rows.block) {
    block.rows = std::min(rows.block, end_row - row);
    block.a = stored_lines(s, s.a, a_of(tensors), matrix, row);
    if (widens_a_)
      block.a = as_words(s, s.a.dtype, block.a, {0, block.rows, 0, block.depth},
                         wide_a_part_.in(tensors, slot), *microkernels_);
    for (int64_t column = columns.start(column_part); column < end_column; column += columns.block) {
      block.columns = std::min(columns.block, end_column - column);
      block.b = stored_lines(s, s.b, b_of(tensors), matrix, column);
      if (matmul_.bias) block.bias = bias_at(tensors, column, block.columns, slot);
      const Patch output{(matrix * rows.size + row) * columns.size + column, block.rows, block.columns,
                         columns.size};
      Rows<float> y{static_cast<float*>(tensors.y) + output.at, columns.size};
      if (is_staged_) y = {staged_y_.in(tensors, slot), block.columns};
      if (is_staged_ && s.product != Product::integers) y = after_.place(tensors.y, output, y.data);
      block.y = y.data;
      block.y_stride = y.stride;
      const bool is_rounded = is_rounded_ && columns.size % microkernels_->lanes == 0;
      if (is_rounded) block.rounded = {static_cast<uint16_t*>(tensors.y) + output.at, columns.size};
      const bool goes_on = block.rows == rows.size && block.columns == columns.size && matrix + 1 < matrices;
      const Place place{
          .first_column = column, .first_step = 0, .slot = slot, .next_matrix = goes_on ? matrix + 1 : 0};
      part_depth_ == 0 ? body(block, place) : run_in_parts(block, place, tensors, body);
      if (!is_staged_ || is_rounded) continue;
      if (s.product == Product::integers)
        microkernels_->chain->widen(DType::i32, block.y, block.rows * block.columns, block.y);
      after_.write(tensors.inputs, block.y, output, tensors.y);
    }
  }
}

const float* MatmulPartition::bias_at(const Tensors& tensors, int64_t column, int64_t columns,
                                      int64_t slot) const {
  const void* const bias = tensors.inputs[*matmul_.bias];
  if (!widens_bias_) return static_cast<const float*>(bias) + column;
  const DType dtype = matmul_.after.inputs[*matmul_.bias].dtype;
  float* const wide = wide_bias_.in(tensors, slot);
  microkernels_->chain->widen(dtype, static_cast<const std::byte*>(bias) + column * size_of(dtype), columns,
                              wide);
  return wide;
}

// Added to one running sum, each term would be rounded to that sum's last place.
void MatmulPartition::run_in_parts(MatmulBlock block, Place place, const Tensors& tensors,
                                   FunctionRef<void(const MatmulBlock&, Place)> body) const {
  const MatmulBlock whole = block;
  const auto advanced = [&](StridedMatrix matrix, DType dtype) {
    matrix.data =
        static_cast<const std::byte*>(matrix.data) + place.first_step * matrix.depth_stride * size_of(dtype);
    return matrix;
  };
  place.next_matrix = 0;
  for (; place.first_step < whole.depth; place.first_step += part_depth_) {
    block.a = advanced(whole.a, widens_a_ ? DType::f32 : shape().a.dtype);
    block.b = advanced(whole.b, shape().b.dtype);
    block.depth = std::min(part_depth_, whole.depth - place.first_step);
    body(block, place);
    for (int64_t row = 0; place.first_step > 0 && row < block.rows; ++row) {
      float* const y = whole.y + row * whole.y_stride;
      std::transform(y, y + block.columns, block.y + row * block.y_stride, y, std::plus<>());
    }
    block.bias = nullptr;
    block.y = partial_y_.in(tensors, place.slot);
    block.y_stride = block.columns;
  }
}

}  // namespace temper::cpu
