#include "kernels/cpu/matmul_packed.h"

#include <algorithm>
#include <bit>

#include "core/arithmetic.h"
#include "core/memory.h"

namespace temper::cpu {
namespace {

// The knob's block size, evened out so that the last block is not a sliver, in whole steps.
int64_t block_size(int64_t knob, int64_t extent, int64_t step) {
  const int64_t size = std::max<int64_t>(extent, 1);
  return round_up(ceil_div(size, knob == 0 ? 1 : ceil_div(size, knob)), step);
}

StridedMatrix moved(StridedMatrix matrix, int64_t lines, int64_t depth) {
  matrix.data =
      static_cast<const float*>(matrix.data) + lines * matrix.line_stride + depth * matrix.depth_stride;
  return matrix;
}

Matmul with_relu_in_tiles(Matmul matmul) {
  std::vector<Step>& steps = matmul.after.steps;
  matmul.rectify =
      matmul.shape.product == Product::floats && !steps.empty() && steps.front().function == Function::relu;
  if (matmul.rectify) steps.erase(steps.begin());
  return matmul;
}

}  // namespace

// Rows are shared evenly among the tiles: a last tile of one or two rows could not keep the FMA units busy.
class PackedMatmul::CacheBlock {
 public:
  // `next` is what the following block will read, if that is other weights.
  CacheBlock(const PackedMatmul& owner, const MatmulBlock& block, Panels panels, Panels next, bool rectify)
      : owner_(owner),
        block_(block),
        panels_(panels),
        next_(next),
        rectify_(rectify),
        nr_(owner.knobs_.nr),
        row_tiles_(ceil_div(block.rows, owner.knobs_.mr)),
        rows_(divide(block.rows, row_tiles_)),
        columns_(divide(block.columns, nr_)),
        share_(ceil_div(tile_round * nr_, row_tiles_)) {}

  void run() const {
    const auto [full_panels, last_columns] = columns_;
    if (owner_.knobs_.rows_outside || row_tiles_ == 1) {
      for (int64_t tile = 0; tile < row_tiles_; ++tile) {
        run_tiles(tile, 0, full_panels, false);
        run_tiles(tile, full_panels, last_columns != 0 ? 1 : 0, false);
      }
      return;
    }
    for (int64_t panel = 0; panel * nr_ < block_.columns; ++panel) {
      run_tiles(0, panel, rows_.remainder, true);
      run_tiles(rows_.remainder, panel, row_tiles_ - rows_.remainder, true);
    }
  }

 private:
  const float* start_of(Panels panels, int64_t panel, int64_t width) const {
    return panels.data + panel * nr_ * panels.panel_depth + panels.first_step * width;
  }

  // Each tile of a panel fetches its own share of the panel that takes that one's place.
  TileAhead ahead_of(const TileRun& run, int64_t tile, int64_t panel, int64_t rows, int64_t width) const {
    const int64_t distance = owner_.knobs_.prefetch;
    const int64_t rounds = block_.depth / tile_round;
    const bool down = run.row_step != 0;
    if (distance == 0) return {run.b};
    if (row_tiles_ == 1)
      return {run.b + std::min(distance, block_.depth) * width, tile_round * width, run.b_step};
    if (down && owner_.b_scratch_.slot_floats == 0 && (panel + 2) * nr_ <= block_.columns)
      return {start_of(panels_, panel + 1, nr_) + tile * rounds * share_, share_, rounds * share_};
    if (next_.data != nullptr)
      return {start_of(next_, down ? 0 : panel, nr_) + tile * rounds * share_, share_,
              down ? rounds * share_ : nr_ * next_.panel_depth};
    // With no weights to fetch, they fetch the next rows of A.
    if (run.a_stride != block_.depth || tile + 1 == row_tiles_) return {run.b};
    const int64_t step = down ? tile_round * rows : ceil_div(tile_round * rows, run.count);
    return {run.a + rows * run.a_stride, step, rounds * step};
  }

  void run_tiles(int64_t tile, int64_t panel, int64_t count, bool down) const {
    if (count == 0) return;
    const int64_t row = tile * rows_.quotient + std::min(tile, rows_.remainder);
    const int64_t rows = rows_.quotient + (tile < rows_.remainder ? 1 : 0);
    const int64_t column = panel * nr_;
    const int64_t columns = std::min(nr_, block_.columns - column);
    const int lane_bits = std::countr_zero<unsigned>(owner_.leaves_->lanes);
    const int64_t vectors = ((columns - 1) >> lane_bits) + 1;
    TileRun run{.a = static_cast<const float*>(block_.a.data) + row * block_.a.line_stride,
                .a_stride = block_.a.line_stride,
                .b = start_of(panels_, panel, vectors << lane_bits),
                .bias = block_.bias != nullptr ? block_.bias + column : nullptr,
                .y = block_.y + row * block_.y_stride + column,
                .y_stride = block_.y_stride,
                .columns = columns,
                .depth = block_.depth,
                .accumulate = block_.accumulate,
                .rectify = rectify_,
                .count = count,
                .row_step = down ? rows : 0,
                .column_step = down ? 0 : nr_,
                .b_step = down ? 0 : nr_ * panels_.panel_depth};
    run.ahead = ahead_of(run, tile, panel, rows, vectors << lane_bits);
    owner_.tiles_->tiles(rows, vectors, run.ahead.round_step)(run);
  }

  const PackedMatmul& owner_;
  const MatmulBlock& block_;
  Panels panels_;
  Panels next_;
  bool rectify_;
  int64_t nr_;
  int64_t row_tiles_;
  Division rows_;  // The short tiles' height, and the number of tall ones.
  Division columns_;
  int64_t share_;  // What a tile prefetches in a round.
};

PackedMatmul::PackedMatmul(const Matmul& matmul, const PackedMatmulKnobs& knobs, bool constant_b,
                           const Leaves& leaves)
    : PackedMatmul(knobs, with_relu_in_tiles(matmul), constant_b, leaves) {}

PackedMatmul::PackedMatmul(const PackedMatmulKnobs& knobs, const Matmul& matmul, bool constant_b,
                           const Leaves& leaves)
    : partition_(matmul, {.row_step = knobs.mr, .column_step = knobs.nr, .wide_b = !constant_b}, leaves),
      knobs_(knobs),
      leaves_(&leaves),
      tiles_(&leaves.matmul.tiles[static_cast<int>(matmul.shape.product)]),
      sharing_(matmul.sharing),
      rectifies_(matmul.rectify) {
  knobs_.mc = block_size(knobs.mc, matmul.shape.m, knobs.mr);
  knobs_.nc = block_size(knobs.nc, matmul.shape.n, knobs.nr);
  knobs_.kc = block_size(knobs.kc, depth_in_words(matmul.shape), tile_round);
  // An odd number of cache lines spreads the rows over all of L1's sets.
  constexpr int64_t line_floats = cache_line_bytes / float_bytes;
  if (knobs.pack_a || matmul.shape.a.depth_stride != 1)
    a_pitch_ = (ceil_div(knobs_.kc, line_floats) | 1) * line_floats;
  a_scratch_ = partition_.workspace.add(knobs_.mc * a_pitch_, sharing_.threads);
  b_scratch_ = partition_.workspace.add(constant_b ? 0 : knobs_.nc * knobs_.kc, sharing_.threads);
}

int64_t PackedMatmul::packed_b_bytes() const {
  return round_up(partition_.shape().n, leaves_->lanes) * depth_in_words(partition_.shape()) * float_bytes;
}

void PackedMatmul::pack_b(const void* b, float* packed) const {
  const MatmulShape& shape = partition_.shape();
  const int64_t depth = depth_in_words(shape);
  if (depth == 0) return;
  parallel_for(sharing_, ceil_div(shape.n, knobs_.nr), [&](Range panels) {
    const HostMemory words(is_narrow(shape.b) ? std::min(shape.n, knobs_.nr) * depth * float_bytes : 0);
    for (int64_t first = panels.begin * knobs_.nr; first < panels.end * knobs_.nr; first += knobs_.nr) {
      const int64_t columns = std::min(shape.n - first, knobs_.nr);
      pack_panels(as_words(shape, shape.b, stored_lines(shape, shape.b, b, 0, first), columns,
                           reinterpret_cast<float*>(words.data()), *leaves_),
                  columns, depth, packed + first * depth);
    }
  });
}

// The last panel is only as wide as its columns need.
void PackedMatmul::pack_panels(StridedMatrix b, int64_t columns, int64_t depth, float* panels) const {
  for (int64_t column = 0; column < columns; column += knobs_.nr) {
    const int64_t lines = std::min(knobs_.nr, columns - column);
    leaves_->matmul.pack(moved(b, column, 0), lines, depth, round_up(lines, leaves_->lanes),
                         panels + column * depth);
  }
}

void PackedMatmul::operator()(const Tensors& tensors, const float* packed_b) const {
  partition_.run(tensors, [&](const MatmulBlock& task, MatmulPartition::Place place) {
    run_task(task, place, tensors, packed_b);
  });
}

// The next block along K, or else the first of the next columns, even if they are another task's.
PackedMatmul::Panels PackedMatmul::packed_after(const float* packed_b, int64_t column, int64_t columns,
                                                int64_t step) const {
  const int64_t depth = depth_in_words(partition_.shape());
  if (step + knobs_.kc < depth) return {packed_b + column * depth, depth, step + knobs_.kc};
  if (column + columns + knobs_.nr > partition_.shape().n) return {};
  return {packed_b + (column + columns) * depth, depth, 0};
}

void PackedMatmul::run_task(const MatmulBlock& task, MatmulPartition::Place place, const Tensors& tensors,
                            const float* packed_b) const {
  float* const b_scratch = b_scratch_.in(tensors, place.slot);
  float* const a_scratch = a_scratch_.in(tensors, place.slot);
  const bool a_is_one_block = task.rows <= knobs_.mc && task.depth <= knobs_.kc;
  MatmulBlock block = task;
  for (int64_t column = 0; column < task.columns; column += knobs_.nc) {
    block.columns = std::min(knobs_.nc, task.columns - column);
    block.bias = task.bias != nullptr ? task.bias + column : nullptr;
    // With K = 0 there is still one block, which writes the bias.
    for (int64_t step = 0; step == 0 || step < task.depth; step += knobs_.kc) {
      block.depth = std::min(knobs_.kc, task.depth - step);
      block.accumulate = step > 0;
      Panels panels{b_scratch, block.depth, 0};
      Panels next{};
      if (packed_b != nullptr) {
        panels = {packed_b + (place.first_column + column) * task.depth, task.depth, step};
        next = packed_after(packed_b, place.first_column + column, block.columns, step);
      } else {
        pack_panels(moved(task.b, column, step), block.columns, block.depth, b_scratch);
      }
      for (int64_t row = 0; row < task.rows; row += knobs_.mc) {
        block.rows = std::min(knobs_.mc, task.rows - row);
        block.a = moved(task.a, row, step);
        block.y = task.y + row * task.y_stride + column;
        if (a_pitch_ != 0) {
          if (column == 0 || !a_is_one_block)
            leaves_->matmul.pack({block.a.data, block.a.depth_stride, block.a.line_stride}, block.depth,
                                 block.rows, a_pitch_, a_scratch);
          block.a = {a_scratch, a_pitch_, 1};
        }
        const bool is_last_rows = row + block.rows == task.rows;
        CacheBlock(*this, block, panels, is_last_rows ? next : Panels{},
                   rectifies_ && step + block.depth == task.depth)
            .run();
      }
    }
  }
}

}  // namespace temper::cpu
