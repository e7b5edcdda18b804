#include "kernels/cpu/matmul/packed.h"

#include <algorithm>

#include "core/arithmetic.h"
#include "core/system/memory.h"

namespace temper::cpu {
namespace {

// The knob's block size, evened out so that the last block is not a sliver, in whole steps.
int64_t block_size(int64_t knob, int64_t extent, int64_t step) {
  const int64_t size = std::max<int64_t>(extent, 1);
  return round_up(ceil_div(size, knob == 0 ? 1 : ceil_div(size, knob)), step);
}

// The operands of a batch's next matrix are fetched if they have no gaps, and would take a small part of L2.
Upcoming plan_upcoming(const MatmulShape& shape, const PackedMatmulKnobs& knobs) {
  constexpr int64_t most_floats = 1 << 16;
  const auto floats = [&](const MatmulOperand& operand, int64_t lines) {
    const bool is_dense =
        (lines - 1) * operand.line_stride + (shape.k - 1) * operand.depth_stride < lines * shape.k;
    const bool moves = !operand.batch_strides.empty() && operand.batch_strides.back() != 0;
    return !is_narrow(operand) && is_dense && moves && lines * shape.k <= most_floats ? lines * shape.k : 0;
  };
  const int64_t rounds = ceil_div(shape.m, knobs.mr) * ceil_div(shape.n, knobs.nr) * (shape.k / tile_round);
  if (rounds == 0) return {};
  const int64_t b = floats(shape.b, shape.n);
  const int64_t a = floats(shape.a, shape.m);
  // Somewhat faster than evenly, since a tile serves only one of the two.
  return {.floats = {b, a},
          .round_step = std::min(ceil_div(5 * (a + b), 4 * rounds), tile_round * knobs.nr / 2)};
}

// The tiles apply a first relu themselves.
Matmul as_tiles_take_it(Matmul matmul, Extension extension) {
  std::vector<Step>& steps = matmul.after.steps;
  matmul.rectify = matmul.shape.product == Product::floats && matmul.shape.k <= longest_blocked_sum &&
                   !steps.empty() && steps.front().function == Function::relu;
  if (matmul.rectify) steps.erase(steps.begin());
  if (extension == Extension::bf16) matmul.shape.product = Product::bf16_pairs;
  return matmul;
}

}  // namespace

PackedMatmul::PackedMatmul(const Matmul& matmul, const PackedMatmulKnobs& knobs, bool constant_b,
                           const Microkernels& microkernels, Extension extension,
                           std::optional<DType> narrowed)
    : PackedMatmul(knobs, as_tiles_take_it(matmul, extension), constant_b, microkernels,
                   narrowed.value_or(matmul.shape.b.dtype)) {}

PackedMatmul::PackedMatmul(const PackedMatmulKnobs& knobs, const Matmul& matmul, bool constant_b,
                           const Microkernels& microkernels, DType panel_dtype)
    : partition_(matmul,
                 {.row_step = knobs.mr,
                  .column_step = knobs.nr,
                  .wide_a = false,
                  .longest_sum = longest_blocked_sum,
                  .fills_rounded = matmul.shape.product == Product::bf16_pairs},
                 microkernels),
      knobs_(knobs),
      microkernels_(&microkernels),
      table_(&microkernels.of<MatmulMicrokernels>()),
      tiling_{table_->tiles[static_cast<int>(matmul.shape.product)],
              microkernels.lanes,
              knobs.mr,
              knobs.nr,
              knobs.rows_outside,
              knobs.prefetch},
      sharing_(matmul.sharing),
      rectifies_(matmul.rectify),
      constant_b_(constant_b),
      panel_dtype_(panel_dtype),
      has_narrow_panels_(constant_b && matmul.shape.product == Product::floats &&
                         size_of(panel_dtype) != float_bytes) {
  knobs_.mc = block_size(knobs.mc, matmul.shape.m, knobs.mr);
  knobs_.nc = block_size(knobs.nc, matmul.shape.n, knobs.nr);
  knobs_.kc = block_size(knobs.kc, depth_in_words(matmul.shape), tile_round);
  // An odd number of cache lines spreads the rows over all of L1's sets.
  constexpr int64_t line_floats = cache_line_bytes / float_bytes;
  if (knobs.pack_a || matmul.shape.a.depth_stride != 1)
    a_pitch_ = (ceil_div(knobs_.kc, line_floats) | 1) * line_floats;
  a_scratch_ = partition_.workspace.add(knobs_.mc * a_pitch_, sharing_.threads);
  b_scratch_ = partition_.workspace.add(constant_b ? 0 : knobs_.nc * knobs_.kc, sharing_.threads);
  wide_a_ = partition_.workspace.add(is_narrow(matmul.shape.a) ? knobs_.mc * knobs_.kc : 0, sharing_.threads);
  const bool widens_panels = has_narrow_panels_
                                 ? matmul.shape.m > std::min<int64_t>(knobs.mr, max_widening_rows)
                                 : !constant_b && is_narrow(matmul.shape.b);
  wide_b_ = partition_.workspace.add(widens_panels ? knobs_.nr * knobs_.kc : 0, sharing_.threads);
  if (!constant_b && knobs.prefetch != 0) upcoming_ = plan_upcoming(matmul.shape, knobs);
}

int64_t PackedMatmul::packed_b_bytes() const {
  return packed_words(round_up(partition_.shape().n, microkernels_->lanes)) * float_bytes;
}

int64_t PackedMatmul::packed_words(int64_t columns) const {
  const MatmulShape& shape = partition_.shape();
  return has_narrow_panels_ ? columns * shape.k * size_of(panel_dtype_) / float_bytes
                            : columns * depth_in_words(shape);
}

// A narrow panel is made as one of f32, whose values all convert back exactly.
void PackedMatmul::pack_b(const void* b, float* packed) const {
  const MatmulShape& shape = partition_.shape();
  const int64_t depth = depth_in_words(shape);
  if (depth == 0) return;
  parallel_for(sharing_, ceil_div(shape.n, knobs_.nr), [&](Range panels) {
    const int64_t most = std::min(round_up(shape.n, microkernels_->lanes), knobs_.nr) * depth;
    std::vector<float> words(is_narrow(shape.b) ? most : 0);
    std::vector<float> wide(has_narrow_panels_ ? most : 0);
    for (int64_t panel = panels.begin; panel < panels.end; ++panel) {
      const int64_t column = panel * knobs_.nr;
      const int64_t columns = std::min(knobs_.nr, shape.n - column);
      float* const to = packed + packed_words(column);
      pack_panels(stored_lines(shape, shape.b, b, 0, 0), {column, columns, 0, depth}, words.data(),
                  has_narrow_panels_ ? wide.data() : to);
      if (has_narrow_panels_)
        microkernels_->chain->narrow(panel_dtype_, wide.data(),
                                     round_up(columns, microkernels_->lanes) * depth, to);
    }
  });
}

// The last panel is only as wide as its columns need.
void PackedMatmul::pack_panels(StridedMatrix b, MatmulPiece piece, float* wide, float* panels) const {
  const MatmulShape& shape = partition_.shape();
  for (int64_t column = 0; column < piece.lines; column += knobs_.nr) {
    const int64_t lines = std::min(knobs_.nr, piece.lines - column);
    table_->pack(as_words(shape, shape.b.dtype, b, {piece.line + column, lines, piece.step, piece.depth},
                          wide, *microkernels_),
                 lines, piece.depth, round_up(lines, microkernels_->lanes), panels + column * piece.depth);
  }
}

// A matrix that is stored as wide as a panel is one already.
const float* PackedMatmul::as_panels(StridedMatrix b, MatmulPiece piece, const Tensors& tensors,
                                     int64_t slot) const {
  const MatmulShape& shape = partition_.shape();
  if (!is_narrow(shape.b) && b.line_stride == 1 && b.depth_stride == knobs_.nr && piece.lines == knobs_.nr)
    return static_cast<const float*>(as_words(shape, shape.b.dtype, b, piece, nullptr, *microkernels_).data);
  pack_panels(b, piece, wide_b_.in(tensors, slot), b_scratch_.in(tensors, slot));
  return b_scratch_.in(tensors, slot);
}

StridedMatrix PackedMatmul::as_rows(StridedMatrix a, MatmulPiece piece, const Tensors& tensors,
                                    int64_t slot) const {
  const MatmulShape& shape = partition_.shape();
  const StridedMatrix words =
      as_words(shape, shape.a.dtype, a, piece, wide_a_.in(tensors, slot), *microkernels_);
  if (a_pitch_ == 0) return words;
  float* const rows = a_scratch_.in(tensors, slot);
  table_->pack({words.data, words.depth_stride, words.line_stride}, piece.depth, piece.lines, a_pitch_, rows);
  return {rows, a_pitch_, 1};
}

void PackedMatmul::operator()(const Tensors& tensors) const {
  const float* const packed_b = constant_b_ ? static_cast<const float*>(partition_.b_of(tensors)) : nullptr;
  partition_.run(tensors, [&](const MatmulBlock& task, MatmulPartition::Place place) {
    run_task(task, place, tensors, packed_b);
  });
}

Panels PackedMatmul::packed_at(const float* packed_b, int64_t column, int64_t step) const {
  return {packed_b + packed_words(column), depth_in_words(partition_.shape()), step};
}

// The next block along K, or else the first of the next columns, even if they are another task's.
Panels PackedMatmul::packed_after(const float* packed_b, int64_t column, int64_t columns,
                                  int64_t step) const {
  if (step + knobs_.kc < depth_in_words(partition_.shape()))
    return packed_at(packed_b, column, step + knobs_.kc);
  if (column + columns + knobs_.nr > partition_.shape().n) return {};
  return packed_at(packed_b, column + columns, 0);
}

Upcoming PackedMatmul::upcoming_matrix(const Tensors& tensors, int64_t matrix) const {
  if (matrix == 0 || upcoming_.round_step == 0) return {};
  const MatmulShape& shape = partition_.shape();
  Upcoming upcoming = upcoming_;
  upcoming.starts = {
      static_cast<const float*>(stored_lines(shape, shape.b, partition_.b_of(tensors), matrix, 0).data),
      static_cast<const float*>(stored_lines(shape, shape.a, partition_.a_of(tensors), matrix, 0).data)};
  return upcoming;
}

// Packing would wait for memory. So while the tiles work on a block of columns, they fetch what the next will
// be packed from, if that is one stretch and takes a small part of L2.
Upcoming PackedMatmul::upcoming_columns(const MatmulBlock& task, const MatmulBlock& block, int64_t column,
                                        int64_t first_column) const {
  constexpr int64_t most_floats = 1 << 17;
  const MatmulShape& shape = partition_.shape();
  const int64_t next = column + block.columns;
  const int64_t line_bytes = shape.k * size_of(shape.b.dtype);
  const int64_t floats = std::min(knobs_.nc, shape.n - first_column - next) * line_bytes / float_bytes;
  const int64_t rounds =
      ceil_div(task.rows, knobs_.mr) * ceil_div(block.columns, knobs_.nr) * (task.depth / tile_round);
  if (shape.b.line_stride != shape.k || shape.b.depth_stride != 1 || task.depth != depth_in_words(shape) ||
      floats <= 0 || floats > most_floats || rounds == 0)
    return {};
  return {.starts = {reinterpret_cast<const float*>(static_cast<const std::byte*>(task.b.data) +
                                                    next * line_bytes)},
          .floats = {floats},
          .round_step = std::min(ceil_div(9 * floats, 8 * rounds), tile_round * knobs_.nr / 2)};
}

int64_t PackedMatmul::stream_panels(const MatmulBlock& task, MatmulPartition::Place place,
                                    const float* packed_b) const {
  const MatmulShape& shape = partition_.shape();
  if (task.rows > max_panel_stream_rows || shape.product != Product::floats || is_narrow(shape.a) ||
      shape.a.depth_stride != 1 || shape.k == 0 || task.depth != shape.k)
    return 0;
  // Several streams share the buffers that prefetches take, so each looks less far ahead than a tile would.
  constexpr int64_t bytes_a_step = 16;
  return table_->stream_panels({task, packed_b + packed_words(place.first_column), panel_dtype_, knobs_.nr,
                                knobs_.prefetch * bytes_a_step, rectifies_});
}

void PackedMatmul::run_task(const MatmulBlock& task, MatmulPartition::Place place, const Tensors& tensors,
                            const float* packed_b) const {
  const bool a_is_one_block = task.rows <= knobs_.mc && task.depth <= knobs_.kc;
  const NarrowPanels narrow{table_, panel_dtype_, wide_b_.in(tensors, place.slot)};
  Upcoming upcoming = upcoming_matrix(tensors, place.next_matrix);
  const bool fetches_columns = packed_b == nullptr && knobs_.prefetch != 0 && upcoming.round_step == 0;
  const int64_t streamed = packed_b != nullptr ? stream_panels(task, place, packed_b) : 0;
  MatmulBlock block = task;
  for (int64_t column = streamed; column < task.columns; column += knobs_.nc) {
    block.columns = std::min(knobs_.nc, task.columns - column);
    if (fetches_columns) upcoming = upcoming_columns(task, block, column, place.first_column);
    block.bias = task.bias != nullptr ? task.bias + column : nullptr;
    // With K = 0 there is still one block, which writes the bias.
    for (int64_t step = 0; step == 0 || step < task.depth; step += knobs_.kc) {
      block.depth = std::min(knobs_.kc, task.depth - step);
      block.accumulate = step > 0;
      Panels panels{};
      Panels next{};
      if (packed_b != nullptr) {
        panels = packed_at(packed_b, place.first_column + column, place.first_step + step);
        next = packed_after(packed_b, place.first_column + column, block.columns, place.first_step + step);
      } else {
        panels = {as_panels(task.b, {column, block.columns, step, block.depth}, tensors, place.slot),
                  block.depth, 0};
      }
      for (int64_t row = 0; row < task.rows; row += knobs_.mc) {
        block.rows = std::min(knobs_.mc, task.rows - row);
        block.y = task.y + row * task.y_stride + column;
        block.rounded =
            step + block.depth < task.depth ? RoundedRows{} : rounded_from(task.rounded, row, column);
        if (column == streamed || !a_is_one_block)
          block.a = as_rows(task.a, {row, block.rows, step, block.depth}, tensors, place.slot);
        const bool is_last_rows = row + block.rows == task.rows;
        const CacheBlock work{.block = block,
                              .panels = panels,
                              .is_resident = packed_b == nullptr || (row > 0 && !is_last_rows),
                              .next = is_last_rows ? next : Panels{},
                              .rectify = rectifies_ && step + block.depth == task.depth};
        has_narrow_panels_ ? run_narrow_block(work, tiling_, narrow)
                           : run_cache_block(work, tiling_, upcoming);
      }
    }
  }
}

}  // namespace temper::cpu
