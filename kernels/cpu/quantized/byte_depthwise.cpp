#include "kernels/cpu/quantized/byte_depthwise.h"

#include <algorithm>

namespace temper::cpu {
namespace {

// Half of a small L1 cache.
constexpr int64_t interleaved_words = 4096;
// Bounds a band's copies of the input and the output.
constexpr int64_t most_depthwise_band_elements = 1 << 19;

}  // namespace

// The input of a band, from the first channel of a panel.
struct ByteDepthwiseConv::Input {
  PixelBox box;
  PixelsOf<uint8_t> pixels;
};

ByteDepthwiseConv::ByteDepthwiseConv(const ByteProduct& product, const ConvShape& shape, int64_t mc,
                                     Extension extension, const Microkernels& microkernels)
    : shape_(shape),
      sharing_(product.sharing),
      w_input_(product.operands.inputs.w),
      is_packed_(product.is_packed),
      x_flip_(product.x_flip()),
      microkernel_(multiplying(microkernels, extension).depthwise),
      row_words_(ceil_div(shape.axes[0].kernel * shape.axes[1].kernel, terms_in_word)),
      rows_in_word_(3 * row_words_ >= shape.axes[0].kernel * shape.axes[1].kernel ? 3 : terms_in_word),
      reader_(product, shape, 1, workspace_, microkernels),
      writer_(product, shape, microkernels),
      order_(term_order()),
      panels_(product,
              {1, shape.y.count, std::ssize(order_) / terms_in_word, max_panel_vectors * microkernels.lanes},
              writer_.epilogue().kind(), *multiplying(microkernels, extension).product, microkernels),
      packed_(workspace_, is_packed_ ? 0 : packed_bytes()) {
  if (panels_.count() == 0 || shape.batch * shape.output_pixels() == 0) return;
  if (!reader_.is_stored()) x_flip_ = 0;
  const int64_t pixels = mc == 0 ? shape.output_pixels() : mc;
  const bool copies = !reader_.is_stored() || writer_.needs_scratch();
  bands_ = Bands(shape, {copies ? std::min(pixels, most_depthwise_band_elements / shape.y.count) : pixels,
                         std::min<int64_t>(shape.axes[2].output, 16), 1, sharing_});
  const Band band = bands_[0];
  const PoolAxis& width = shape.axes[2];
  const int64_t pixel_words =
      row_words_ * panels_[0].width * multiplying(microkernels, extension).product->x_bytes;
  stretch_ = round_up(ceil_div(interleaved_words, pixel_words * width.stride), max_depthwise_byte_pixels);
  int64_t copied = reader_.is_stored() ? 0 : shape.x.count;
  for (int axis = 0; axis < 3; ++axis)
    copied *= std::min(reach_of(shape.axes[axis], band.sizes[axis]), shape.axes[axis].input);
  input_ = {workspace_, copied, sharing_.threads};
  interleaved_ = {workspace_, reach_of(width, stretch_) * pixel_words, sharing_.threads};
  results_ = {workspace_, writer_.needs_scratch() ? band.pixels() * shape.y.count : 0, sharing_.threads};
}

// A word has one tap from each of its rows.
std::vector<int64_t> ByteDepthwiseConv::term_order() const {
  const int64_t width = shape_.axes[2].kernel;
  std::vector<int64_t> order(row_words_ * width * terms_in_word, -1);
  for (int64_t tap = 0; tap < shape_.taps(); ++tap) {
    const auto [word, byte] = divide(tap / width, rows_in_word_);
    order[(word * width + tap % width) * terms_in_word + byte] = tap;
  }
  return order;
}

void ByteDepthwiseConv::pack(Inputs inputs, std::byte* packed) const {
  panels_.pack_filters(static_cast<const uint8_t*>(inputs[w_input_]), shape_.taps(), order_,
                       reinterpret_cast<uint32_t*>(packed));
}

void ByteDepthwiseConv::operator()(const Tensors& tensors) const {
  if (bands_.count() == 0) return;
  if (!is_packed_) pack(tensors.inputs, packed_.in(tensors));
  const auto* const packed =
      static_cast<const uint32_t*>(is_packed_ ? tensors.inputs[w_input_] : packed_.in(tensors));
  ProductTerms terms = writer_.epilogue().terms(tensors.inputs);
  // The rows that fill up the last word are padding, and count as terms.
  terms.columns.depth = static_cast<uint32_t>(row_words_ * rows_in_word_ * shape_.axes[2].kernel);
  parallel_for(sharing_, bands_.count(), [&](Range range) {
    for (int64_t band = range.begin; band < range.end; ++band)
      run_band(tensors, packed, terms, bands_[band], range.slot);
  });
}

// It has no padding.
PixelBox ByteDepthwiseConv::input_of(const Band& band) const {
  PixelBox box{.image = band.image, .channel = 0, .channels = shape_.x.count};
  for (int i = 0; i < 3; ++i) {
    const PoolAxis& axis = shape_.axes[i];
    const int64_t begin = band.first[i] * axis.stride - axis.pad_before;
    box.first[i] = std::clamp<int64_t>(begin, 0, axis.input);
    box.sizes[i] = std::clamp(begin + reach_of(axis, band.sizes[i]), box.first[i], axis.input) - box.first[i];
  }
  return box;
}

void ByteDepthwiseConv::run_band(const Tensors& tensors, const uint32_t* packed, const ProductTerms& terms,
                                 const Band& band, int64_t slot) const {
  const PixelBox box = input_of(band);
  PixelsOf<uint8_t> pixels{input_.in(tensors, slot), {}};
  if (reader_.is_stored()) pixels = reader_.stored(tensors.inputs, box);
  if (!reader_.is_stored())
    pixels.strides = reader_.copy(tensors, slot, box, 0, input_.in(tensors, slot)).strides;
  std::array<uint8_t, max_panel_columns> padding;
  padding.fill(static_cast<uint8_t>(terms.columns.x_zero_point ^ x_flip_));

  const PixelRun whole{band.image, bands_.first_pixel(band), band.pixels(), 0, shape_.y.count};
  const SumPlace place = writer_.place(tensors, whole, results_.in(tensors, slot));
  const PoolAxis& width = shape_.axes[2];
  ColumnTerms column_terms;
  DepthwiseByteRun run{.input_count = row_words_,
                       .padding = padding.data(),
                       .x_flip = x_flip_,
                       .taps = width.kernel,
                       .stride = width.stride,
                       .dilation = width.dilation,
                       .has_zero_points = terms.has_w_zero_points,
                       .scratch = interleaved_.in(tensors, slot)};
  for (int64_t i = 0; i < panels_.count(); ++i) {
    const BytePanel& panel = panels_[i];
    const Input input{box, {pixels.data + panel.channel, pixels.strides}};
    run.weights = packed + panel.offset + panel.width;
    run.finish = panel.finish;
    run.place =
        panels_.prepare(panel, packed, terms, writer_.epilogue().moved(place, panel.channel), column_terms);
    run.first_output = 0;
    for (int64_t d = band.first[0]; d < band.first[0] + band.sizes[0]; ++d) {
      for (int64_t h = band.first[1]; h < band.first[1] + band.sizes[1]; ++h) {
        for (int64_t w = 0; w < band.sizes[2]; w += stretch_)
          run_row(input, {d, h, band.first[2] + w}, std::min(stretch_, band.sizes[2] - w), run);
      }
    }
  }
  writer_.write(tensors, whole, results_.in(tensors, slot));
}

void ByteDepthwiseConv::run_row(const Input& input, const Coordinates& first, int64_t outputs,
                                DepthwiseByteRun& run) const {
  Coordinates origin;
  for (int i = 0; i < 3; ++i)
    origin[i] = first[i] * shape_.axes[i].stride - shape_.axes[i].pad_before - input.box.first[i];
  const int64_t reach = reach_of(shape_.axes[2], outputs);
  run.before = std::clamp<int64_t>(-origin[2], 0, reach);
  run.inside = std::clamp(input.box.sizes[2] - origin[2], run.before, reach) - run.before;
  run.after = reach - run.before - run.inside;
  run.outputs = outputs;

  std::array<ByteRows, max_byte_window_rows / terms_in_word> words;
  for (int64_t i = 0; i < row_words_; ++i)
    words[i] = {{run.padding, run.padding, run.padding, rows_in_word_ > 3 ? run.padding : nullptr}, {}};
  const Coordinates& strides = input.pixels.strides;
  for (int64_t d = 0, row = 0; d < shape_.axes[0].kernel; ++d) {
    for (int64_t h = 0; h < shape_.axes[1].kernel; ++h, ++row) {
      const Coordinates at{origin[0] + d * shape_.axes[0].dilation, origin[1] + h * shape_.axes[1].dilation,
                           origin[2] + run.before};
      const bool is_inside = run.inside > 0 && at[0] >= 0 && at[0] < input.box.sizes[0] && at[1] >= 0 &&
                             at[1] < input.box.sizes[1];
      if (!is_inside) continue;
      const auto [word, byte] = divide(row, rows_in_word_);
      words[word].rows[byte] =
          input.pixels.data + at[0] * strides[0] + at[1] * strides[1] + at[2] * strides[2];
      words[word].strides[byte] = strides[2];
    }
  }
  run.inputs = words.data();
  microkernel_(run);
  run.inputs = nullptr;
  run.first_output += outputs;
}

}  // namespace temper::cpu
