#include "kernels/cpu/matmul_packed.h"

#include <algorithm>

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

}  // namespace

PackedMatmul::PackedMatmul(const Matmul& matmul, const PackedMatmulKnobs& knobs, bool constant_b,
                           const Leaves& leaves)
    : partition_(matmul, {.row_step = knobs.mr, .column_step = knobs.nr, .wide_b = !constant_b}, leaves),
      knobs_(knobs),
      leaves_(&leaves),
      tiles_(&leaves.matmul.tiles[static_cast<int>(matmul.shape.product)]),
      sharing_(matmul.sharing) {
  knobs_.mc = block_size(knobs.mc, matmul.shape.m, knobs.mr);
  knobs_.nc = block_size(knobs.nc, matmul.shape.n, knobs.nr);
  knobs_.kc = block_size(knobs.kc, depth_in_words(matmul.shape), 4);
  a_scratch_ = partition_.workspace.add(knobs.pack_a ? knobs_.mc * knobs_.kc : 0, sharing_.threads);
  b_scratch_ = partition_.workspace.add(constant_b ? 0 : knobs_.nc * knobs_.kc, sharing_.threads);
}

int64_t PackedMatmul::packed_b_bytes() const {
  return round_up(partition_.shape().n, leaves_->lanes) * depth_in_words(partition_.shape()) * float_bytes;
}

void PackedMatmul::pack_b(const void* b, float* packed) const {
  const MatmulShape& shape = partition_.shape();
  const int64_t depth = depth_in_words(shape);
  if (depth == 0) return;
  const WideOperand& wide = partition_.wide_b();
  const HostMemory words(wide.words() * float_bytes);
  const StridedMatrix whole{wide.widen(b, reinterpret_cast<float*>(words.data()), sharing_, *leaves_),
                            wide.layout().line_stride, wide.layout().depth_stride};
  parallel_for(sharing_, ceil_div(shape.n, knobs_.nr), [&](Range panels) {
    const int64_t first = panels.begin * knobs_.nr;
    const int64_t columns = std::min(shape.n, panels.end * knobs_.nr) - first;
    pack_panels(moved(whole, first, 0), columns, depth, packed + first * depth);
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
    run_task(task, packed_b != nullptr ? packed_b + place.first_column * task.depth : nullptr,
             b_scratch_.in(tensors, place.slot),
             knobs_.pack_a ? a_scratch_.in(tensors, place.slot) : nullptr);
  });
}

void PackedMatmul::run_task(const MatmulBlock& task, const float* packed_b, float* b_scratch,
                            float* a_scratch) const {
  MatmulBlock block = task;
  for (int64_t column = 0; column < task.columns; column += knobs_.nc) {
    block.columns = std::min(knobs_.nc, task.columns - column);
    block.bias = task.bias != nullptr ? task.bias + column : nullptr;
    // With K = 0 there is still one block, which writes the bias.
    for (int64_t step = 0; step == 0 || step < task.depth; step += knobs_.kc) {
      block.depth = std::min(knobs_.kc, task.depth - step);
      block.accumulate = step > 0;
      Panels panels{b_scratch, block.depth, 0};
      if (packed_b != nullptr) {
        panels = {packed_b + column * task.depth, task.depth, step};
      } else {
        pack_panels(moved(task.b, column, step), block.columns, block.depth, b_scratch);
      }
      for (int64_t row = 0; row < task.rows; row += knobs_.mc) {
        block.rows = std::min(knobs_.mc, task.rows - row);
        block.a = moved(task.a, row, step);
        block.y = task.y + row * task.y_stride + column;
        run_cache_block(block, panels, a_scratch);
      }
    }
  }
}

void PackedMatmul::run_cache_block(const MatmulBlock& block, Panels panels, float* packed_a) const {
  // Rows are shared evenly among the tiles: a last tile of one or two rows could not keep the FMA units busy.
  const int64_t row_tiles = ceil_div(block.rows, knobs_.mr);
  const int64_t short_rows = block.rows / row_tiles;
  const int64_t tall_tiles = block.rows % row_tiles;
  const int64_t panel_count = ceil_div(block.columns, knobs_.nr);
  const int64_t full_vectors = knobs_.nr / leaves_->lanes;
  const int64_t last_vectors = ceil_div(block.columns - (panel_count - 1) * knobs_.nr, leaves_->lanes);

  MatmulBlock tile = block;
  const auto run_tile = [&](int64_t row_tile, int64_t panel) {
    const int64_t row = row_tile * short_rows + std::min(row_tile, tall_tiles);
    const int64_t column = panel * knobs_.nr;
    const int64_t vectors = panel + 1 == panel_count ? last_vectors : full_vectors;
    const int64_t width = vectors * leaves_->lanes;
    tile.rows = short_rows + (row_tile < tall_tiles ? 1 : 0);
    tile.columns = std::min(knobs_.nr, block.columns - column);
    tile.a = moved(block.a, row, 0);
    if (packed_a != nullptr) {
      float* packed = packed_a + row * block.depth;
      if (panel == 0) leaves_->matmul.pack(tile.a, tile.rows, block.depth, tile.rows, packed);
      tile.a = {packed, 1, tile.rows};
    }
    tile.b = {panels.data + column * panels.panel_depth + panels.first_step * width, 1, width};
    tile.bias = block.bias != nullptr ? block.bias + column : nullptr;
    tile.y = block.y + row * block.y_stride + column;
    tile.prefetch = row_tile == 0 ? knobs_.prefetch * width : 0;  // The others find the panel in cache.
    tiles_->tile(static_cast<int>(tile.rows), static_cast<int>(vectors), tile.prefetch != 0)(tile);
  };

  if (knobs_.rows_outside) {
    for (int64_t row_tile = 0; row_tile < row_tiles; ++row_tile) {
      for (int64_t panel = 0; panel < panel_count; ++panel) run_tile(row_tile, panel);
    }
  } else {
    for (int64_t panel = 0; panel < panel_count; ++panel) {
      for (int64_t row_tile = 0; row_tile < row_tiles; ++row_tile) run_tile(row_tile, panel);
    }
  }
}

}  // namespace temper::cpu
