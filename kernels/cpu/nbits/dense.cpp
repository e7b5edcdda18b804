#include "kernels/cpu/nbits/dense.h"

#include <algorithm>
#include <array>

#include "core/system/processor.h"
#include "kernels/cpu/matmul/cache_block.h"

namespace temper::cpu {
namespace {

int float_panel_vectors(int lanes) { return lanes == 16 ? 4 : 2; }

// The partition finds the rows of x and y. It is told nothing of where the weights lie.
Matmul nbits_as_matmul(const NbitsProduct& product) {
  const NbitsShape& shape = product.shape;
  return {.shape = {.m = shape.m,
                    .n = shape.w.lines,
                    .k = shape.k,
                    .a = {.line_stride = shape.k, .depth_stride = 1, .dtype = shape.x}},
          .after = product.after,
          .sharing = product.sharing,
          .split = product.split};
}

// The size of equal blocks that are at most `most`.
int64_t even_nbits_block(int64_t extent, int64_t most) {
  return ceil_div(std::max<int64_t>(extent, 1), std::max<int64_t>(ceil_div(extent, most), 1));
}

}  // namespace

NbitsDense::NbitsDense(const NbitsProduct& product, const NbitsKnobs& knobs, const Microkernels& microkernels)
    : shape_(product.shape),
      microkernels_(&microkernels),
      table_(&microkernels.of<NbitsMicrokernels>()),
      float_tiles_(microkernels.of<MatmulMicrokernels>().tiles[static_cast<int>(Product::floats)]),
      bytes_(!product.in_bytes                      ? nullptr
             : product.extension == Extension::vnni ? table_->vnni
                                                    : table_->plain),
      panel_width_(microkernels.lanes *
                   (product.in_bytes ? byte_panel_vectors : float_panel_vectors(microkernels.lanes))),
      packing_(shape_, microkernels),
      partition_(nbits_as_matmul(product),
                 {.row_step = max_nbits_streaming_rows,
                  .column_step = panel_width_,
                  .wide_a = false,
                  .longest_sum = INT64_MAX},
                 microkernels),
      sharing_(product.sharing),
      knobs_(knobs),
      is_packed_(product.is_packed),
      x_is_ready_(shape_.x == DType::f32 && packing_.is_gapless()) {
  const BlockLayout& layout = packing_.layout();
  knobs_.mc = even_nbits_block(shape_.m, knobs.mc);
  knobs_.nc = round_up(std::max<int64_t>(knobs.nc, 1), panel_width_);
  piece_blocks_ = even_nbits_block(layout.blocks, ceil_div(knobs.kc, layout.length));
  x_block_bytes_ =
      product.in_bytes ? layout.length + int64_t{sizeof(QuantizedBlock)} : layout.length * float_bytes;

  const auto add = [&](bool is_needed, int64_t bytes) {
    return partition_.workspace.add(is_needed ? ceil_div(bytes, float_bytes) : 0, sharing_.threads);
  };
  // Quantising may write a little past the last block.
  rows_ =
      add(product.in_bytes || !x_is_ready_, knobs_.mc * layout.blocks * x_block_bytes_ + cache_line_bytes);
  wide_row_ = add(product.in_bytes && !x_is_ready_, layout.blocks * layout.length * float_bytes);
  const int64_t panel_rows = product.in_bytes ? 2 + layout.length / 4 : layout.length;
  panel_ = add(shape_.m > max_nbits_streaming_rows, piece_blocks_ * panel_rows * panel_width_ * float_bytes);
  packed_piece_ = add(!is_packed_, packing_.bytes(max_nbits_streams * microkernels.lanes));
}

void NbitsDense::pack(Inputs inputs, std::byte* packed) const {
  const int64_t lanes = microkernels_->lanes;
  parallel_for(sharing_, ceil_div(shape_.w.lines, lanes), [&](Range groups) {
    const int64_t first = groups.begin * lanes;
    packing_.pack(inputs, first, std::min(shape_.w.lines, groups.end * lanes) - first,
                  packed + packing_.bytes(first));
  });
}

void NbitsDense::widen_row(const std::byte* row, float* to) const {
  if (packing_.is_gapless()) return microkernels_->chain->widen(shape_.x, row, shape_.k, to);
  const BlockLayout& layout = packing_.layout();
  const int64_t size = size_of(shape_.x);
  for (int64_t block = 0; block < layout.blocks; ++block, to += layout.length) {
    const BlockPacking::Span span = packing_.span_of(block);
    microkernels_->chain->widen(shape_.x, row + span.first * size, span.count, to);
    std::fill(to + span.count, to + layout.length, 0.0F);
  }
}

void NbitsDense::prepare_rows(const std::byte* x, int64_t rows, const Tensors& tensors, int64_t slot) const {
  const BlockLayout& layout = packing_.layout();
  auto* const prepared = reinterpret_cast<std::byte*>(rows_.in(tensors, slot));
  if (x_is_ready_)
    return table_->quantize(layout, reinterpret_cast<const float*>(x), rows * layout.blocks, prepared);
  for (int64_t row = 0; row < rows; ++row) {
    std::byte* const to = prepared + row * layout.blocks * x_block_bytes_;
    float* const wide = bytes_ != nullptr ? wide_row_.in(tensors, slot) : reinterpret_cast<float*>(to);
    widen_row(x + row * shape_.k * size_of(shape_.x), wide);
    if (bytes_ != nullptr) table_->quantize(layout, wide, layout.blocks, to);
  }
}

void NbitsDense::operator()(const Tensors& tensors) const {
  std::array<HeldRows, max_threads> held;
  std::fill_n(held.begin(), std::min(sharing_.threads, std::ssize(held)), HeldRows{});
  partition_.run(tensors, [&](const MatmulBlock& task, MatmulPartition::Place place) {
    if (shape_.k > 0) return run_task(task, place, tensors, held[place.slot]);
    for (int64_t row = 0; row < task.rows; ++row)
      std::fill_n(task.y + row * task.y_stride, task.columns, 0.0F);
  });
}

void NbitsDense::run_task(const MatmulBlock& task, MatmulPartition::Place place, const Tensors& tensors,
                          HeldRows& held) const {
  const int64_t step = even_nbits_block(task.rows, knobs_.mc);
  const int64_t stored_row_bytes = shape_.k * size_of(shape_.x);
  float* const panel = panel_.in(tensors, place.slot);
  for (int64_t row = 0; row < task.rows; row += step) {
    ProductRows rows{static_cast<const std::byte*>(task.a.data) + row * stored_row_bytes,
                     packing_.layout().blocks * x_block_bytes_, std::min(step, task.rows - row),
                     task.y + row * task.y_stride, task.y_stride};
    if (bytes_ != nullptr || !x_is_ready_) {
      if (held.first != rows.x || held.count < rows.rows) {
        prepare_rows(rows.x, rows.rows, tensors, place.slot);
        held = {rows.x, rows.rows};
      }
      rows.x = reinterpret_cast<const std::byte*>(rows_.in(tensors, place.slot));
    }
    if (is_packed_) {
      multiply(rows, static_cast<const std::byte*>(tensors.inputs[1]) + packing_.bytes(place.first_column),
               task.columns, panel);
      continue;
    }
    auto* const packed = reinterpret_cast<std::byte*>(packed_piece_.in(tensors, place.slot));
    const int64_t width = max_nbits_streams * microkernels_->lanes;
    for (int64_t column = 0; column < task.columns; column += width) {
      const int64_t columns = std::min(width, task.columns - column);
      packing_.pack(tensors.inputs, place.first_column + column, columns, packed);
      rows.y = task.y + row * task.y_stride + column;
      multiply(rows, packed, columns, panel);
    }
  }
}

// Each half of the rows in turn passes over two groups, and prefetches one of the next two.
void NbitsDense::stream_twice(const ProductRows& rows, const std::byte* w, int64_t columns) const {
  const BlockLayout& layout = packing_.layout();
  const int64_t next = packing_.bytes(panel_width_);
  const int64_t half = rows.rows / 2;
  ProductRows upper{rows.x, rows.x_bytes, half, rows.y, rows.y_stride};
  ProductRows lower{rows.x + half * rows.x_bytes, rows.x_bytes, rows.rows - half, nullptr, rows.y_stride};
  for (int64_t column = 0; column < columns; column += panel_width_, w += next) {
    const WeightPiece piece{w, std::min(panel_width_, columns - column), layout.blocks};
    upper.y = rows.y + column;
    lower.y = upper.y + half * rows.y_stride;
    bytes_->stream(layout, piece, upper, {next, 0});
    bytes_->stream(layout, piece, lower, {0, next});
  }
}

// The sums of `nc` columns wait in cache while K passes, a piece at a time.
void NbitsDense::multiply(const ProductRows& rows, const std::byte* w, int64_t columns, float* panel) const {
  const BlockLayout& layout = packing_.layout();
  if (rows.rows <= (bytes_ != nullptr ? bytes_->tile_rows : max_nbits_streaming_rows)) {
    const NbitsStream stream = bytes_ != nullptr ? bytes_->stream : table_->stream_floats;
    return stream(layout, {w, columns, layout.blocks}, rows, {knobs_.prefetch_bytes, knobs_.prefetch_bytes});
  }
  if (bytes_ != nullptr && rows.rows <= 2 * bytes_->tile_rows) return stream_twice(rows, w, columns);
  const auto piece_at = [&](int64_t column, int64_t block) {
    return w + packing_.bytes(column) + block * layout.block_bytes;
  };
  for (int64_t first = 0; first < columns; first += knobs_.nc) {
    const int64_t end = std::min(columns, first + knobs_.nc);
    for (int64_t block = 0; block < layout.blocks; block += piece_blocks_) {
      const int64_t blocks = std::min(piece_blocks_, layout.blocks - block);
      for (int64_t column = first; column < end; column += panel_width_) {
        const std::byte* const next = column + panel_width_ < end ? piece_at(column + panel_width_, block)
                                      : block + blocks < layout.blocks ? piece_at(first, block + blocks)
                                                                       : piece_at(end, 0);
        multiply_piece(
            {rows.x + block * x_block_bytes_, rows.x_bytes, rows.rows, rows.y + column, rows.y_stride},
            {piece_at(column, block), std::min(panel_width_, end - column), blocks}, block, next, panel);
      }
    }
  }
}

void NbitsDense::multiply_piece(const ProductRows& rows, WeightPiece piece, int64_t block,
                                const std::byte* next, float* panel) const {
  const BlockLayout& layout = packing_.layout();
  if (bytes_ != nullptr) {
    auto* const unpacked = reinterpret_cast<std::byte*>(panel);
    table_->unpack_bytes(layout, piece, unpacked);
    return bytes_->tiles(layout, {rows, unpacked, piece.columns, piece.blocks, block > 0, next});
  }
  table_->unpack_floats(layout, piece, next, panel);
  const MatmulBlock product{.a = {rows.x, rows.x_bytes / float_bytes, 1},
                            .y = rows.y,
                            .y_stride = rows.y_stride,
                            .rows = rows.rows,
                            .columns = piece.columns,
                            .depth = piece.blocks * layout.length,
                            .accumulate = block > 0};
  const int lanes = microkernels_->lanes;
  Upcoming nothing;
  run_cache_block({.block = product, .panels = {panel, product.depth, 0}, .is_resident = true},
                  {float_tiles_, lanes, float_tiles_->max_rows[float_panel_vectors(lanes)], panel_width_},
                  nothing);
}

}  // namespace temper::cpu
