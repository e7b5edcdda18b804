#include "kernels/cpu/matmul/cache_block.h"

#include <algorithm>
#include <bit>

#include "core/arithmetic.h"

namespace temper::cpu {
namespace {

// With terms of one sign, the error of a sum in one register grows in step with their count: to 1e-5 here.
constexpr int64_t longest_tile_sum = 1024;

// Each tile adds its sums to Y after every stretch of K, so the panels are read in the same order as ever.
void run_in_stretches(TileMicrokernel microkernel, const TileRun& whole, int64_t width) {
  constexpr int64_t stretch = longest_tile_sum / 2;
  TileRun part = whole;
  part.count = 1;
  for (int64_t tile = 0; tile < whole.count; ++tile) {
    part.y = whole.y + tile * (whole.row_step * whole.y_stride + whole.column_step);
    if (whole.bias != nullptr) part.bias = whole.bias + tile * whole.column_step;
    for (int64_t step = 0; step < whole.depth; step += stretch) {
      part.a = whole.a + tile * whole.row_step * whole.a_stride + step;
      part.b = whole.b + tile * whole.b_step + step * width;
      part.ahead.at =
          whole.ahead.at + tile * whole.ahead.tile_step + step / tile_round * whole.ahead.round_step;
      part.depth = std::min(stretch, whole.depth - step);
      part.accumulate = whole.accumulate || step > 0;
      part.rectify = whole.rectify && step + stretch >= whole.depth;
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
                  .ahead = {nullptr, 0, 0}};
      if (!take_upcoming(run)) run.ahead = ahead_of(run, tile, panel, rows, vectors << lane_bits);
      const TileMicrokernel microkernel = tiling_.tiles->tiles(rows, vectors, run.ahead.round_step);
      run.depth <= longest_tile_sum ? microkernel(run)
                                    : run_in_stretches(microkernel, run, vectors << lane_bits);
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

}  // namespace temper::cpu
