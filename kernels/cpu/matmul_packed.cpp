#include "kernels/cpu/matmul_packed.h"

#include <algorithm>

#include "core/arithmetic.h"
#include "core/memory.h"

namespace temper::cpu {
namespace {

constexpr int64_t line_floats = cache_line_bytes / float_bytes;

// The knob's block size, evened out so that the last block is not a sliver, in whole steps.
int64_t block_size(int64_t knob, int64_t extent, int64_t step) {
  const int64_t size = std::max<int64_t>(extent, 1);
  return round_up(ceil_div(size, knob == 0 ? 1 : ceil_div(size, knob)), step);
}

StridedMatrix moved(StridedMatrix matrix, int64_t lines, int64_t depth) {
  matrix.data += lines * matrix.line_stride + depth * matrix.depth_stride;
  return matrix;
}

}  // namespace

PackedMatmul::PackedMatmul(const MatmulShape& shape, const PackedMatmulKnobs& knobs, bool constant_b,
                           const Leaves& leaves)
    : partition_(shape, knobs.sharing, knobs.split, knobs.mr, knobs.nr), knobs_(knobs), leaves_(&leaves) {
  knobs_.mc = block_size(knobs.mc, shape.m, knobs.mr);
  knobs_.nc = block_size(knobs.nc, shape.n, knobs.nr);
  knobs_.kc = block_size(knobs.kc, shape.k, 4);
  a_scratch_floats_ = knobs.pack_a ? round_up(knobs_.mc * knobs_.kc, line_floats) : 0;
  b_scratch_floats_ = constant_b ? 0 : round_up(knobs_.nc * knobs_.kc, line_floats);
}

int64_t PackedMatmul::packed_b_bytes() const {
  return round_up(partition_.shape().n, leaves_->lanes) * partition_.shape().k * float_bytes;
}

void PackedMatmul::pack_b(const float* b, float* packed) const {
  const MatmulShape& shape = partition_.shape();
  const StridedMatrix whole{b, shape.b.line_stride, shape.b.depth_stride};
  parallel_for(knobs_.sharing, ceil_div(shape.n, knobs_.nr), [&](Range panels) {
    const int64_t first = panels.begin * knobs_.nr;
    const int64_t columns = std::min(shape.n, panels.end * knobs_.nr) - first;
    pack_panels(moved(whole, first, 0), columns, shape.k, packed + first * shape.k);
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

int64_t PackedMatmul::slot_floats() const { return a_scratch_floats_ + b_scratch_floats_; }

int64_t PackedMatmul::workspace_bytes() const { return knobs_.sharing.threads * slot_floats() * float_bytes; }

void PackedMatmul::operator()(const MatmulTensors& tensors, const float* packed_b, void* workspace) const {
  partition_.run(tensors, [&](const MatmulBlock& task, MatmulPartition::Place place) {
    run_task(task, packed_b != nullptr ? packed_b + place.first_column * task.depth : nullptr,
             static_cast<float*>(workspace) + place.slot * slot_floats());
  });
}

void PackedMatmul::run_task(const MatmulBlock& task, const float* packed_b, float* scratch) const {
  MatmulBlock block = task;
  for (int64_t column = 0; column < task.columns; column += knobs_.nc) {
    block.columns = std::min(knobs_.nc, task.columns - column);
    block.bias = task.bias != nullptr ? task.bias + column : nullptr;
    // With K = 0 there is still one block, which writes the bias.
    for (int64_t step = 0; step == 0 || step < task.depth; step += knobs_.kc) {
      block.depth = std::min(knobs_.kc, task.depth - step);
      block.accumulate = step > 0;
      Panels panels{scratch, block.depth, 0};
      if (packed_b != nullptr) {
        panels = {packed_b + column * task.depth, task.depth, step};
      } else {
        pack_panels(moved(task.b, column, step), block.columns, block.depth, scratch);
      }
      for (int64_t row = 0; row < task.rows; row += knobs_.mc) {
        block.rows = std::min(knobs_.mc, task.rows - row);
        block.a = moved(task.a, row, step);
        block.y = task.y + row * task.y_stride + column;
        run_cache_block(block, panels, knobs_.pack_a ? scratch + b_scratch_floats_ : nullptr);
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
    leaves_->matmul.tile(static_cast<int>(tile.rows), static_cast<int>(vectors), tile.prefetch != 0)(tile);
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
