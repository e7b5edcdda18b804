#include "kernels/cpu/quantized/byte_dense.h"

#include <algorithm>

namespace temper::cpu {
namespace {

// These bound the scratch memory of a block.
constexpr int64_t most_byte_block_rows = 1024;
constexpr int64_t most_staged_columns = 1024;

Shape own_batch(const MatmulShape& shape, const MatmulOperand& operand) {
  Shape batch = shape.batch;
  for (size_t axis = 0; axis < batch.size(); ++axis) {
    if (operand.batch_strides[axis] == 0) batch[axis] = std::min<int64_t>(batch[axis], 1);
  }
  return batch;
}

void run_in_place(const Chain& chain, const Tensors& tensors, Patch patch) {
  const int64_t length = patch.columns * (patch.columns == patch.stride ? patch.rows : 1);
  auto* const y = static_cast<float*>(tensors.y);
  for (int64_t at = patch.at; at < patch.at + patch.rows * patch.stride; at += std::max(length, patch.stride))
    chain.run(tensors.inputs, y + at, at, length, y + at);
}

}  // namespace

// Each product of the batch is cut into blocks of rows and chunks of panels.
struct ByteDense::Cut {
  int64_t rows;
  int64_t blocks;
  int64_t chunks;
};

struct ByteDense::Operands {
  const uint8_t* x;
  const uint32_t* packed;
  ProductTerms terms;
};

ByteDense::ByteDense(const ByteProduct& product, const MatmulShape& shape, const ByteTileKnobs& knobs,
                     const ByteProductMicrokernels& tiles, const Microkernels& microkernels)
    : shape_(shape),
      knobs_(knobs),
      sharing_(product.sharing),
      w_input_(product.operands.inputs.w),
      is_packed_(product.is_packed),
      is_dynamic_(product.operands.x == DType::f32),
      x_flip_(product.x_flip()),
      table_(&microkernels.of<QuantizedMicrokernels>()),
      x_bytes_(tiles.x_bytes),
      w_batch_(own_batch(shape, shape.b)),
      w_numbers_(broadcast_strides(w_batch_, shape.batch)),
      epilogue_(product, shape.n, shape.k, /*is_in_order=*/true),
      panels_(product, {temper::product(w_batch_), shape.n, ceil_div(shape.k, terms_in_word), knobs.nr},
              epilogue_.kind(), tiles, microkernels),
      rest_(epilogue_.rest(), microkernels),
      // The last word of the last row must not be read past the tensor.
      converts_x_(is_dynamic_ || !product.reads_stored_x() || x_flip_ != 0 || x_bytes_ > 1 ||
                  shape.k % terms_in_word != 0),
      is_staged_(epilogue_.rest().output != DType::f32),
      find_scale_(sharing_, workspace_, microkernels) {
  if (!product.reads_stored_x()) {
    Program before = product.fusion.before;
    before.output = product.operands.x;
    before_.emplace(before, microkernels);
  }
  knobs_.mc = std::min({knobs.mc == 0 ? shape.m : knobs.mc, shape.m, most_byte_block_rows});
  knobs_.nc = std::min(knobs.nc == 0 ? shape.n : knobs.nc, is_staged_ ? most_staged_columns : shape.n);
  knobs_.nc = round_up(knobs_.nc, knobs.nr);
  converted_x_ = {workspace_, converts_x_ ? (x_elements(shape.m) + terms_in_word) * x_bytes_ : 0};
  packed_ = {workspace_, is_packed_ ? 0 : packed_bytes()};
  tiles_ = {workspace_, knobs_.mc + 1, sharing_.threads};
  addresses_ = {workspace_, knobs_.mc, sharing_.threads};
  row_sums_ = {workspace_, knobs_.mc, sharing_.threads};
  results_ = {workspace_, is_staged_ ? knobs_.mc * knobs_.nc : 0, sharing_.threads};
}

// From its first element to its last, if it is a view.
int64_t ByteDense::x_elements(int64_t rows) const {
  if (rows == 0 || shape_.k == 0 || product(shape_.batch) == 0) return 0;
  return offset_of(product(shape_.batch) - 1, shape_.batch, shape_.a.batch_strides) +
         (rows - 1) * shape_.a.line_stride + shape_.k;
}

Shape ByteDense::form() const {
  Shape form = panels_.form();
  form.push_back(shape_.b.line_stride);
  return form;
}

bool ByteDense::pack(Inputs inputs, std::byte* packed) const {
  const auto matrix_at = [&](int64_t matrix) {
    return PanelSource{.data = static_cast<const uint8_t*>(inputs[w_input_]) +
                               offset_of(matrix, w_batch_, shape_.b.batch_strides),
                       .column_stride = shape_.b.line_stride,
                       .depth_stride = shape_.b.depth_stride,
                       .depth = shape_.k};
  };
  return panels_.pack(matrix_at, reinterpret_cast<uint32_t*>(packed));
}

void ByteDense::convert_x(const Tensors& tensors, int64_t count, std::optional<DynamicScale> dynamic) const {
  for_byte_parts({sharing_.threads}, count, [&](int64_t first, int64_t length, int64_t /*slot*/) {
    const bool is_final = x_flip_ == 0 && x_bytes_ == 1;
    alignas(cache_line_bytes) std::array<uint8_t, staged_floats> staged;
    for (int64_t at = first; at < first + length; at += staged_floats) {
      const int64_t piece = std::min(staged_floats, first + length - at);
      uint8_t* const to = converted_x_.in(tensors) + at * x_bytes_;
      uint8_t* const made = is_final ? to : staged.data();
      if (dynamic) table_->quantize(static_cast<const float*>(tensors.inputs[0]) + at, piece, *dynamic, made);
      if (before_) before_->run(tensors.inputs, nullptr, at, piece, made);
      const uint8_t* const from =
          dynamic || before_ ? made : static_cast<const uint8_t*>(tensors.inputs[0]) + at;
      if (from != to) table_->copy_bytes(from, piece, x_flip_, x_bytes_, to);
    }
  });
}

// To fit the cache blocks, and then finer, until each thread has its tasks.
ByteDense::Cut ByteDense::cut_work(int64_t rows) const {
  const int64_t panels = ceil_div(shape_.n, knobs_.nr);
  const int64_t tasks = ceil_div(sharing_.total_tasks(), product(shape_.batch));
  Cut cut{rows, ceil_div(rows, knobs_.mc), ceil_div(shape_.n, knobs_.nc)};
  const int64_t most_blocks = std::max(cut.blocks, ceil_div(rows, knobs_.mr));
  if (knobs_.splits_columns) cut.chunks = std::min(panels, round_up(cut.chunks, tasks));
  if (!knobs_.splits_columns) cut.blocks = std::min(most_blocks, round_up(cut.blocks, tasks));
  if (cut.blocks * cut.chunks < tasks) cut.chunks = std::min(panels, ceil_div(tasks, cut.blocks));
  if (cut.blocks * cut.chunks < tasks) cut.blocks = std::min(most_blocks, ceil_div(tasks, cut.chunks));
  return cut;
}

void ByteDense::operator()(const Tensors& tensors) const {
  const int64_t rows = tensors.extent(0, shape_.m);
  if (rows == 0 || panels_.count() == 0) return;
  std::optional<DynamicScale> dynamic;
  if (is_dynamic_) dynamic = find_scale_(tensors, x_elements(rows));
  if (converts_x_) convert_x(tensors, x_elements(rows), dynamic);
  if (!is_packed_) pack(tensors.inputs, packed_.in(tensors));
  const Operands operands{
      converts_x_ ? converted_x_.in(tensors) : static_cast<const uint8_t*>(tensors.inputs[0]),
      static_cast<const uint32_t*>(is_packed_ ? tensors.inputs[w_input_] : packed_.in(tensors)),
      epilogue_.terms(tensors.inputs, dynamic)};
  const Cut cut = cut_work(rows);
  parallel_for(sharing_, product(shape_.batch) * cut.blocks * cut.chunks,
               [&](Range range) { run_items(tensors, operands, cut, range); });
}

// Gives the count of tiles. Their heights differ by at most one.
int64_t ByteDense::fill_tiles(const uint8_t* x, int64_t rows, PixelTile* tiles, uintptr_t* addresses) const {
  for (int64_t row = 0; row < rows; ++row)
    addresses[row] = reinterpret_cast<uintptr_t>(x) + row * shape_.a.line_stride * x_bytes_;
  const int64_t count = ceil_div(rows, knobs_.mr);
  const auto [shorter, longer] = divide(rows, count);
  for (int64_t i = 0, row = 0; i < count; row += tiles[i++].rows)
    tiles[i] = {addresses + row, 0, row, shorter + (i < longer ? 1 : 0)};
  tiles[count].rows = 0;
  return count;
}

void ByteDense::run_items(const Tensors& tensors, const Operands& operands, const Cut& cut,
                          Range range) const {
  const int64_t panels = ceil_div(shape_.n, knobs_.nr);
  const BlockOrder order(cut.blocks, cut.chunks, knobs_.splits_columns ? sharing_.threads : 1);
  struct Item {
    int64_t matrix;
    int64_t block;
    int64_t first_panel;
    int64_t end_panel;
  };
  const auto item_at = [&](int64_t number) {
    const auto [matrix, rest] = divide(number, order.count());
    const auto [block, chunk] = order[rest];
    const int64_t first = offset_of(matrix, shape_.batch, w_numbers_) * panels;
    return Item{matrix, block, first + part_start(panels, cut.chunks, chunk),
                first + part_start(panels, cut.chunks, chunk + 1)};
  };
  const WindowSegment whole_row{0, shape_.k};
  PixelTile* const tiles = tiles_.in(tensors, range.slot);
  PanelTask task{.packed = operands.packed,
                 .segments = &whole_row,
                 .segment_count = 1,
                 .tiles = tiles,
                 .row_sums = row_sums_.in(tensors, range.slot)};
  const int64_t items = product(shape_.batch) * cut.blocks * cut.chunks;
  for (int64_t number = range.begin; number < range.end; ++number) {
    const Item item = item_at(number);
    const int64_t first_row = part_start(cut.rows, cut.blocks, item.block);
    const int64_t rows = part_start(cut.rows, cut.blocks, item.block + 1) - first_row;
    const int64_t x_at =
        offset_of(item.matrix, shape_.batch, shape_.a.batch_strides) + first_row * shape_.a.line_stride;
    task.tile_count =
        fill_tiles(operands.x + x_at * x_bytes_, rows, tiles, addresses_.in(tensors, range.slot));
    task.first_panel = item.first_panel;
    task.end_panel = item.end_panel;
    const Item next =
        number + 1 < items ? item_at(number + 1) : Item{item.matrix, item.block, item.end_panel - 1};
    // Weights that stay in L2 are not there yet for the first block.
    task.next_panel =
        knobs_.streams_weights || item.block == item_at(range.begin).block ? next.first_panel : -1;
    const int64_t rows_after = next.block > item.block ? std::min(rows, cut.rows - first_row - rows - 1) : 0;
    task.next_rows = {};
    if (rows_after > 0)
      task.next_rows = std::span(operands.x + (x_at + rows * shape_.a.line_stride) * x_bytes_,
                                 rows_after * shape_.a.line_stride * x_bytes_);
    const int64_t column = panels_[item.first_panel].column;
    const BytePanel& last = panels_[item.end_panel - 1];
    const Patch patch{(item.matrix * cut.rows + first_row) * shape_.n + column, rows,
                      last.column + last.columns - column, shape_.n};
    float* const staged = is_staged_ ? results_.in(tensors, range.slot) : nullptr;
    task.place = epilogue_.place(tensors, patch.at, staged, patch.columns);
    panels_.run(task, epilogue_, operands.terms);
    if (is_staged_) rest_.write(tensors.inputs, staged, patch, tensors.y);
    if (!is_staged_ && !rest_.is_plain()) run_in_place(rest_, tensors, patch);
  }
}

}  // namespace temper::cpu
