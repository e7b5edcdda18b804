#include "kernels/cpu/quantized/byte_library.h"

#include <algorithm>
#include <cstring>
#include <numeric>

#include "kernels/cpu/quantized/panels.h"

namespace temper::cpu {
namespace {

// A row of one of AMX's tiles holds this many terms, or a quarter as many sums.
constexpr int64_t tile_row_bytes = 64;

// A block's windows and its sums should stay in L2 together.
constexpr int64_t most_window_bytes = 1 << 19;
constexpr int64_t least_library_rows = 32;

constexpr int64_t rows_finished_at_once = 16;

bool has_one_tap_for_each_pixel(const ConvShape& shape) {
  return std::ranges::all_of(shape.axes, [](const PoolAxis& axis) {
    return axis.kernel == 1 && axis.stride == 1 && axis.pad_before == 0 && axis.pad_after == 0;
  });
}

}  // namespace

ByteLibraryConv::ByteLibraryConv(const ByteProduct& product, const ByteLibraryShape& shape, int64_t mc,
                                 int64_t nc, FunctionRef<ByteBlockProduct(ByteBlock)> make_product,
                                 const Microkernels& microkernels)
    : shape_(shape),
      sharing_(product.sharing),
      w_input_(product.operands.inputs.w),
      w_flip_(product.w_flip()),
      is_dynamic_(product.operands.x == DType::f32),
      is_pointwise_(has_one_tap_for_each_pixel(shape.conv)),
      panel_columns_(int64_t{max_panel_vectors} * microkernels.lanes),
      table_(&microkernels.of<QuantizedMicrokernels>()),
      find_scale_(sharing_, workspace_, microkernels),
      reader_(product, shape.conv, 1, workspace_, microkernels),
      writer_(product, shape.conv, microkernels),
      reads_in_place_(reader_.is_stored() && product.x_flip() == 0 &&
                      std::ranges::none_of(shape.conv.axes, reads_padding)) {
  const ConvShape& conv = shape.conv;
  const int64_t threads = sharing_.threads;
  const int64_t rows = std::min(mc, std::max(most_window_bytes / terms(), least_library_rows));
  chunks_ = ceil_div(conv.y.count, nc);
  if (conv.batch * conv.output_pixels() <= rows) chunks_ = round_up(chunks_, threads);
  block_.columns = round_up(ceil_div(conv.y.count, chunks_), tile_row_bytes / terms_in_word);
  chunks_ = ceil_div(conv.y.count, block_.columns);
  bands_ = Bands(conv, {rows, least_library_rows, chunks_, sharing_});
  block_.rows = bands_[0].pixels();
  block_.depth = is_pointwise_ ? terms() : round_up(terms(), tile_row_bytes);
  library_ = make_product(block_);

  const Coordinates box = input_of(bands_[0]).sizes;
  quantized_x_ = {workspace_, is_dynamic_ ? conv.input_pixels() * conv.x.count : 0};
  box_ = {workspace_, reads_in_place_ ? 0 : box[0] * box[1] * box[2] * conv.x.count, threads};
  windows_ = {workspace_, is_pointwise_ ? 0 : block_.rows * block_.depth, threads};
  row_sums_ = {workspace_, block_.rows, threads};
  sums_ = {workspace_, block_.rows * block_.columns, threads};
  results_ = {workspace_, writer_.needs_scratch() ? block_.rows * block_.columns : 0, threads};
  library_workspace_ = {workspace_, library_.workspace_bytes, threads};
}

void ByteLibraryConv::pack(Inputs inputs, std::byte* packed) const {
  const auto* const weights = static_cast<const uint8_t*>(inputs[w_input_]);
  const int64_t taps = shape_.conv.taps();
  const int64_t channels = shape_.conv.x.count;
  for (int64_t chunk = 0; chunk < chunks_; ++chunk, packed += chunk_bytes()) {
    std::vector<int8_t> matrix(block_.columns * block_.depth);
    for (int64_t column = 0; column < block_.columns; ++column) {
      const int64_t filter = chunk * block_.columns + column;
      int8_t* const row = matrix.data() + column * block_.depth;
      for (int64_t tap = 0; tap < taps && filter < shape_.conv.y.count; ++tap) {
        const uint8_t* const from = weights + filter * shape_.w_column_stride + tap;
        for (int64_t channel = 0; channel < channels; ++channel)
          row[tap * channels + channel] =
              static_cast<int8_t>(from[channel * shape_.w_channel_stride] ^ w_flip_);
      }
      reinterpret_cast<uint32_t*>(packed)[column] =
          static_cast<uint32_t>(std::accumulate(row, row + terms(), int64_t{0}));
    }
    library_.pack(matrix.data(), packed + column_sum_bytes());
  }
}

void ByteLibraryConv::operator()(const Tensors& tensors) const {
  std::optional<DynamicScale> dynamic;
  if (is_dynamic_) {
    const int64_t count = shape_.conv.input_pixels() * shape_.conv.x.count;
    dynamic = find_scale_(tensors, count);
    for_byte_parts({sharing_.threads}, count, [&](int64_t first, int64_t length, int64_t /*slot*/) {
      table_->quantize(static_cast<const float*>(tensors.inputs[0]) + first, length, *dynamic,
                       quantized_x_.in(tensors) + first);
    });
  }
  const ProductTerms product_terms = writer_.epilogue().terms(tensors.inputs, dynamic);
  parallel_for(sharing_, bands_.count() * chunks_,
               [&](Range range) { run_items(tensors, product_terms, range); });
}

// With its padding.
PixelBox ByteLibraryConv::input_of(const Band& band) const {
  PixelBox box{.image = band.image, .channels = shape_.conv.x.count};
  for (size_t i = 0; const PoolAxis& axis : shape_.conv.axes) {
    box.first[i] = band.first[i] * axis.stride - axis.pad_before;
    box.sizes[i] = reach_of(axis, band.sizes[i]);
    ++i;
  }
  return box;
}

ByteLibraryConv::BandRows ByteLibraryConv::rows_of(const Tensors& tensors, int64_t slot, const Band& band,
                                                   uint8_t zero_point) const {
  const PixelBox box = input_of(band);
  PixelsOf<uint8_t> pixels{box_.in(tensors, slot)};
  if (reads_in_place_) {
    const void* const x = is_dynamic_ ? quantized_x_.in(tensors) : tensors.inputs[0];
    pixels = reader_.stored({&x, 1}, box);
  } else {
    pixels.strides = reader_.copy(tensors, slot, box, zero_point, box_.in(tensors, slot)).strides;
  }
  if (!is_pointwise_) {
    gather_windows(pixels.data, pixels.strides, band, windows_.in(tensors, slot));
    return {windows_.in(tensors, slot), 0};
  }
  // A short band starts early, so that the library does not read past the end of x.
  const int64_t skipped = reads_in_place_ ? block_.rows - band.pixels() : 0;
  return {pixels.data - skipped * block_.depth, skipped};
}

void ByteLibraryConv::gather_windows(const uint8_t* pixels, const Coordinates& strides, const Band& band,
                                     uint8_t* to) const {
  const auto& [depth, height, width] = shape_.conv.axes;
  const int64_t joined_taps = width.dilation == 1 ? width.kernel : 1;
  const int64_t length = joined_taps * shape_.conv.x.count;
  for (int64_t row = 0; row < band.sizes[0] * band.sizes[1]; ++row, to += band.sizes[2] * block_.depth) {
    const uint8_t* const origin = pixels + row / band.sizes[1] * depth.stride * strides[0] +
                                  row % band.sizes[1] * height.stride * strides[1];
    for (int64_t tap = 0; tap < shape_.conv.taps(); tap += joined_taps) {
      const auto [plane, across] = divide(tap, width.kernel);
      const auto [deep, down] = divide(plane, height.kernel);
      const uint8_t* const from = origin + deep * depth.dilation * strides[0] +
                                  down * height.dilation * strides[1] + across * width.dilation * strides[2];
      for (int64_t i = 0; i < band.sizes[2]; ++i)
        std::memcpy(to + i * block_.depth + tap * shape_.conv.x.count, from + i * width.stride * strides[2],
                    length);
    }
  }
}

void ByteLibraryConv::run_items(const Tensors& tensors, const ProductTerms& product_terms,
                                Range range) const {
  const BlockOrder order(bands_.count(), chunks_, 1);
  uint32_t* const sums = sums_.in(tensors, range.slot);
  BandRows rows{};
  for (int64_t item = range.begin; item < range.end; ++item) {
    const auto [number, chunk] = order[item];
    const Band band = bands_[number];
    if (item == range.begin || chunk == 0) {
      rows = rows_of(tensors, range.slot, band, static_cast<uint8_t>(product_terms.columns.x_zero_point));
      for (int64_t i = 0; product_terms.has_w_zero_points && i < band.pixels(); ++i) {
        const uint8_t* const row = rows.block + (rows.skipped + i) * block_.depth;
        row_sums_.in(tensors, range.slot)[i] = std::accumulate(row, row + terms(), 0U);
      }
    }
    const std::byte* const packed =
        static_cast<const std::byte*>(tensors.inputs[w_input_]) + chunk * chunk_bytes();
    library_.multiply(rows.block, packed + column_sum_bytes(), sums,
                      library_workspace_.in(tensors, range.slot));
    const int64_t channel = chunk * block_.columns;
    finish(tensors, range.slot, product_terms,
           {band.image, bands_.first_pixel(band), band.pixels(), channel,
            std::min(block_.columns, shape_.conv.y.count - channel)},
           reinterpret_cast<const uint32_t*>(packed), sums + rows.skipped * block_.columns);
  }
}

void ByteLibraryConv::finish(const Tensors& tensors, int64_t slot, const ProductTerms& product_terms,
                             const PixelRun& run, const uint32_t* column_sums, const uint32_t* sums) const {
  const ByteEpilogue& epilogue = writer_.epilogue();
  float* const results = results_.in(tensors, slot);
  const SumPlace first = writer_.place(tensors, run, results);
  ColumnTerms column_terms;
  alignas(cache_line_bytes) std::array<uint32_t, rows_finished_at_once * max_panel_columns> started;
  for (int64_t column = 0; column < run.channels; column += panel_columns_) {
    SumPlace place = epilogue.moved(first, column);
    place.columns = std::min(panel_columns_, run.channels - column);
    place.column_terms = &column_terms;
    place.terms = &product_terms.finish;
    table_->prepare_columns(product_terms.columns, column_sums + column, run.channel + column, place.columns,
                            column_terms);
    const FinishMicrokernel finisher = table_->finisher(epilogue.kind(), place.columns);
    for (int64_t row = 0; row < run.pixels; row += rows_finished_at_once) {
      const int64_t rows = std::min(rows_finished_at_once, run.pixels - row);
      const uint32_t* const row_sums =
          product_terms.has_w_zero_points ? row_sums_.in(tensors, slot) + row : nullptr;
      table_->start_sums(column_terms, sums + row * block_.columns + column, block_.columns, row_sums, rows,
                         place.columns, started.data());
      finisher(place, started.data(), row, rows, 1);
    }
  }
  writer_.write(tensors, run, results);
}

}  // namespace temper::cpu
