#include "kernels/cpu/matmul/cache_block.h"

#include <algorithm>
#include <bit>

#include "core/arithmetic.h"
#include "core/system/memory.h"

namespace temper::cpu {
namespace {

// In a long sum, each tile adds its sums to Y after every stretch of K, so the panels are read in the same
// order as ever. A step of K is `step_words` of a panel.
void run_in_stretches(TileMicrokernel microkernel, const TileRun& whole, const Tiling& tiling,
                      int64_t step_words) {
  if (whole.depth <= tiling.tiles->most_steps) return microkernel(whole);
  const int64_t stretch = tiling.tiles->most_steps / 2;
  TileRun part = whole;
  part.count = 1;
  for (int64_t tile = 0; tile < whole.count; ++tile) {
    part.y = whole.y + tile * (whole.row_step * whole.y_stride + whole.column_step);
    if (whole.bias != nullptr) part.bias = whole.bias + tile * whole.column_step;
    for (int64_t step = 0; step < whole.depth; step += stretch) {
      part.a = whole.a + tile * whole.row_step * whole.a_stride + step;
      part.b = whole.b + tile * whole.b_step + step * step_words;
      if (whole.widening.keeps)
        part.widening.to = whole.widening.to + step * round_up(whole.columns, tiling.lanes);
      part.ahead.at =
          whole.ahead.at + tile * whole.ahead.tile_step + step / tile_round * whole.ahead.round_step;
      part.depth = std::min(stretch, whole.depth - step);
      part.accumulate = whole.accumulate || step > 0;
      part.rectify = whole.rectify && step + stretch >= whole.depth;
      part.rounded = step + stretch < whole.depth
                         ? RoundedRows{}
                         : rounded_from(whole.rounded, tile * whole.row_step, tile * whole.column_step);
      microkernel(part);
    }
  }
}

// Rows are shared evenly among the tiles: a last tile of one or two rows could not keep the FMA units busy.
class Tiler {
 public:
  Tiler(const CacheBlock& work, const Tiling& tiling, Upcoming& upcoming)
      : work_(work),
        block_(work.block),
        tiling_(tiling),
        upcoming_(upcoming),
        row_tiles_(ceil_div(block_.rows, tiling.mr)),
        rows_(divide(block_.rows, row_tiles_)),
        rounds_(block_.depth / tile_round),
        share_(ceil_div(tile_round * tiling.nr, row_tiles_)),
        goes_down_(!tiling.rows_outside && row_tiles_ > 1) {}

  void run() {
    const auto [full_panels, last_columns] = divide(block_.columns, tiling_.nr);
    const int64_t last_panels = last_columns != 0 ? 1 : 0;
    if (goes_down_) {
      for (int64_t panel = 0; panel < full_panels + last_panels; ++panel) {
        run_tiles(0, panel, rows_.remainder);
        run_tiles(rows_.remainder, panel, row_tiles_ - rows_.remainder);
      }
    } else {
      for (int64_t tile = 0; tile < row_tiles_; ++tile) {
        run_tiles(tile, 0, full_panels);
        run_tiles(tile, full_panels, last_panels);
      }
    }
  }

 private:
  const float* start_of(Panels panels, int64_t panel, int64_t width) const {
    return panels.data + panel * tiling_.nr * panels.panel_depth + panels.first_step * width;
  }

  // It cuts the run short where a stretch ends.
  bool take_upcoming(TileRun& run) {
    const size_t which = upcoming_.floats[0] > 0 ? 0 : 1;
    const int64_t a_tile = rounds_ * upcoming_.round_step;
    int64_t& left = upcoming_.floats[which];
    if (left == 0 || a_tile == 0) return false;
    if (run.count * a_tile > left) run.count = ceil_div(left, a_tile);
    run.ahead = {upcoming_.starts[which], upcoming_.round_step, a_tile};
    const int64_t taken = std::min(left, run.count * a_tile);
    upcoming_.starts[which] += taken;
    left -= taken;
    return true;
  }

  // Each tile of a panel fetches its own share of the panel that takes that one's place.
  TileAhead ahead_of(const TileRun& run, int64_t tile, int64_t panel, int64_t rows, int64_t width) const {
    const int64_t nr = tiling_.nr;
    const int64_t slice = rounds_ * share_;
    if (tiling_.prefetch == 0 || upcoming_.round_step != 0) return {run.b};
    if (!work_.is_resident) {
      if (row_tiles_ == 1)
        return {run.b + std::min(tiling_.prefetch, block_.depth) * width, tile_round * width, run.b_step};
      if (goes_down_ && (panel + 2) * nr <= block_.columns)
        return {start_of(work_.panels, panel + 1, nr) + tile * slice, share_, slice};
    }
    if (const Panels next = work_.next; next.data != nullptr) {
      if (goes_down_) return {start_of(next, 0, nr) + tile * slice, share_, slice};
      return {start_of(next, panel, nr) + tile * slice, share_, nr * next.panel_depth};
    }
    if (run.a_stride != block_.depth || tile + 1 == row_tiles_ || (goes_down_ && panel > 0)) return {run.b};
    const int64_t step = goes_down_ ? tile_round * rows : ceil_div(tile_round * rows, run.count);
    return {run.a + rows * run.a_stride, step, rounds_ * step};
  }

  void run_tiles(int64_t tile, int64_t panel, int64_t count) {
    const int lane_bits = std::countr_zero<unsigned>(tiling_.lanes);
    while (count > 0) {
      const int64_t row = tile * rows_.quotient + std::min(tile, rows_.remainder);
      const int64_t rows = rows_.quotient + (tile < rows_.remainder ? 1 : 0);
      const int64_t column = panel * tiling_.nr;
      const int64_t columns = std::min(tiling_.nr, block_.columns - column);
      const int64_t vectors = ((columns - 1) >> lane_bits) + 1;
      TileRun run{.a = static_cast<const float*>(block_.a.data) + row * block_.a.line_stride,
                  .a_stride = block_.a.line_stride,
                  .b = start_of(work_.panels, panel, vectors << lane_bits),
                  .bias = block_.bias != nullptr ? block_.bias + column : nullptr,
                  .y = block_.y + row * block_.y_stride + column,
                  .y_stride = block_.y_stride,
                  .columns = columns,
                  .depth = block_.depth,
                  .accumulate = block_.accumulate,
                  .rectify = work_.rectify,
                  .count = count,
                  .row_step = goes_down_ ? rows : 0,
                  .column_step = goes_down_ ? 0 : tiling_.nr,
                  .b_step = goes_down_ ? 0 : tiling_.nr * work_.panels.panel_depth,
                  .ahead = {nullptr, 0, 0},
                  .rounded = rounded_from(block_.rounded, row, column)};
      if (!take_upcoming(run)) run.ahead = ahead_of(run, tile, panel, rows, vectors << lane_bits);
      const TileMicrokernel microkernel = tiling_.tiles->tiles(rows, vectors, run.ahead.round_step);
      run_in_stretches(microkernel, run, tiling_, vectors << lane_bits);
      (goes_down_ ? tile : panel) += run.count;
      count -= run.count;
    }
  }

  const CacheBlock& work_;
  const MatmulBlock& block_;
  const Tiling& tiling_;
  Upcoming& upcoming_;
  int64_t row_tiles_;
  Division rows_;  // The short tiles' height, and the number of tall ones.
  int64_t rounds_;
  int64_t share_;  // What a tile prefetches of a panel in a round.
  bool goes_down_;
};

}  // namespace

void run_cache_block(const CacheBlock& work, const Tiling& tiling, Upcoming& upcoming) {
  Tiler(work, tiling, upcoming).run();
}

// A panel at a time. The tiles below the first share the prefetching of the next panel.
void run_narrow_block(const CacheBlock& work, const Tiling& tiling, const NarrowPanels& narrow) {
  const MatmulBlock& block = work.block;
  const int64_t first_rows =
      ceil_div(block.rows, ceil_div(block.rows, std::min<int64_t>(tiling.mr, max_widening_rows)));
  const int64_t rounds = ceil_div(block.rows - first_rows, tiling.mr) * (block.depth / tile_round);
  const auto words = [size = size_of(narrow.dtype)](int64_t elements) {
    return elements * size / float_bytes;
  };
  const auto width_at = [&](int64_t column) {
    return round_up(std::min(tiling.nr, block.columns - column), tiling.lanes);
  };
  const auto start_of = [&](Panels panels, int64_t column, int64_t width) {
    return panels.data + words(column * panels.panel_depth + panels.first_step * width);
  };
  const auto* const a = static_cast<const float*>(block.a.data);
  MatmulBlock below = block;
  below.rows -= first_rows;
  if (below.rows > 0) below.a.data = a + first_rows * block.a.line_stride;
  for (int64_t column = 0; column < block.columns; column += tiling.nr) {
    const int64_t width = width_at(column);
    below.columns = std::min(tiling.nr, block.columns - column);
    below.bias = block.bias != nullptr ? block.bias + column : nullptr;
    const TileRun first{.a = a,
                        .a_stride = block.a.line_stride,
                        .b = start_of(work.panels, column, width),
                        .bias = below.bias,
                        .y = block.y + column,
                        .y_stride = block.y_stride,
                        .columns = below.columns,
                        .depth = block.depth,
                        .accumulate = block.accumulate,
                        .rectify = work.rectify,
                        .count = 1,
                        .widening = {narrow.dtype, below.rows > 0, narrow.wide, tiling.prefetch}};
    run_in_stretches(narrow.table->widening_tile(first_rows, width / tiling.lanes), first, tiling,
                     words(width));
    if (below.rows == 0) continue;

    Upcoming next;
    if (const int64_t after = column + tiling.nr; after < block.columns) {
      next.starts[0] = start_of(work.panels, after, width_at(after));
    } else if (work.next.data != nullptr) {
      next.starts[0] = start_of(work.next, 0, width_at(0));
    }
    if (next.starts[0] != nullptr && tiling.prefetch != 0 && rounds > 0) {
      next.floats[0] = words(block.depth * width);
      next.round_step = ceil_div(next.floats[0], rounds);
    }
    below.y = first.y + first_rows * block.y_stride;
    run_cache_block({.block = below,
                     .panels = {narrow.wide, block.depth, 0},
                     .is_resident = true,
                     .next = {},
                     .rectify = work.rectify},
                    tiling, next);
  }
}

}  // namespace temper::cpu
