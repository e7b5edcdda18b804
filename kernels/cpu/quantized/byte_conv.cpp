#include "kernels/cpu/quantized/byte_conv.h"

#include <algorithm>

namespace temper::cpu {
namespace {

// These bound a band's table of addresses, and its copies of the input and the output.
constexpr int64_t most_byte_band_addresses = 1 << 17;
constexpr int64_t most_band_bytes = 1 << 21;

// A copy with its padding costs less than a table that leads each tap at the border to the padding, unless
// taps are so long that skipping those pays.
bool has_long_taps(const ConvShape& shape) {
  return shape.group_inputs() * shape.group_outputs() >= 128 * 128;
}

bool is_better_copied(const ConvShape& shape) {
  return !has_long_taps(shape) && shape.groups == 1 && shape.axes[2].kernel > 1 &&
         shape.axes[2].dilation == 1 && reads_padding(shape.axes[2]);
}

}  // namespace

ByteConv::ByteConv(const ByteProduct& product, const ConvShape& shape, const ByteTileKnobs& knobs,
                   const ByteProductMicrokernels& tiles, const Microkernels& microkernels)
    : shape_(shape),
      knobs_(knobs),
      sharing_(product.sharing),
      w_input_(product.operands.inputs.w),
      is_packed_(product.is_packed),
      x_bytes_(tiles.x_bytes),
      reader_(product, shape, x_bytes_, workspace_, microkernels),
      writer_(product, shape, microkernels),
      // The last word of the last window must not be read past the tensor.
      reads_in_place_(reader_.is_stored() && product.x_flip() == 0 && x_bytes_ == 1 &&
                      shape.group_inputs() % terms_in_word == 0 && !is_better_copied(shape)),
      windows_(shape, reads_in_place_, INT64_MAX / 2),
      order_(term_order()),
      panels_(product,
              {shape.groups, shape.group_outputs(), std::ssize(order_) / terms_in_word, knobs.nr, true,
               shape.group_inputs(), windows_.most_segments()},
              writer_.epilogue().kind(), tiles, microkernels),
      packed_(workspace_, is_packed_ ? 0 : packed_bytes()) {
  if (panels_.count() == 0 || shape.batch * shape.output_pixels() == 0) return;
  cut_work();
  const Band band = bands_[0];
  const int64_t threads = sharing_.threads;
  const int64_t channels = std::min(shape.y.count, ceil_div(panels_.count(), chunks_) * knobs.nr);
  input_ = {workspace_, (windows_.copied_pixels(band.sizes) * shape.x.count + terms_in_word) * x_bytes_,
            threads};
  padding_ = {workspace_, (windows_.padding_elements() + terms_in_word) * x_bytes_, threads};
  table_ = {workspace_, windows_.table_floats(band.pixels()), threads};
  row_sums_ = {workspace_, band.pixels(), threads};
  results_ = {workspace_, writer_.needs_scratch() ? band.pixels() * channels : 0, threads};
}

int64_t ByteConv::padded_length() const {
  const std::vector<TapSegment>& segments = windows_.phases().front().segments;
  return segments.empty() || segments.front().length % terms_in_word == 0 ? 0 : segments.front().length;
}

// Each segment is padded to whole words.
std::vector<int64_t> ByteConv::term_order() const {
  std::vector<int64_t> order;
  const int64_t length = padded_length();
  int64_t terms = 0;
  for (const int64_t tap : windows_.phases().front().taps) {
    for (int64_t input = 0; input < shape_.group_inputs(); ++input) {
      order.push_back(input * shape_.taps() + tap);
      if (length != 0 && ++terms % length == 0) order.resize(round_up(std::ssize(order), terms_in_word), -1);
    }
  }
  return order;
}

// Into bands and chunks of panels that fit the cache blocks, and then finer, until each thread has its tasks.
void ByteConv::cut_work() {
  const int64_t tasks = sharing_.total_tasks();
  chunks_ = knobs_.nc == 0 ? 1 : std::min(panels_.count(), ceil_div(shape_.y.count, knobs_.nc));
  if (knobs_.splits_columns) chunks_ = std::min(panels_.count(), round_up(chunks_, tasks));
  const int64_t copied = std::max(reads_in_place_ ? 0 : shape_.x.count * x_bytes_,
                                  writer_.needs_scratch() ? shape_.y.count / chunks_ * float_bytes : 0);
  const int64_t pixels =
      std::min({knobs_.mc == 0 ? shape_.output_pixels() : knobs_.mc,
                most_byte_band_addresses / (windows_.most_segments() + 4), most_band_bytes / (copied + 1)});
  bands_ = Bands(shape_, {pixels, knobs_.mr, chunks_, sharing_});
  if (bands_.count() * chunks_ < tasks) chunks_ = std::min(panels_.count(), ceil_div(tasks, bands_.count()));
}

Shape ByteConv::form() const {
  Shape form = panels_.form();
  form.push_back(padded_length());
  return form;
}

bool ByteConv::pack(Inputs inputs, std::byte* packed) const {
  return panels_.pack_filters(static_cast<const uint8_t*>(inputs[w_input_]),
                              shape_.taps() * shape_.group_inputs(), order_,
                              reinterpret_cast<uint32_t*>(packed));
}

void ByteConv::operator()(const Tensors& tensors) const {
  if (bands_.count() == 0) return;
  if (!is_packed_) pack(tensors.inputs, packed_.in(tensors));
  const auto* const packed =
      static_cast<const uint32_t*>(is_packed_ ? tensors.inputs[w_input_] : packed_.in(tensors));
  const ProductTerms terms = writer_.epilogue().terms(tensors.inputs);
  parallel_for(sharing_, bands_.count() * chunks_,
               [&](Range range) { run_items(tensors, packed, terms, range); });
}

WindowTable ByteConv::table_of(const Tensors& tensors, int64_t slot, const Band& band,
                               uint8_t zero_point) const {
  const PixelBox box = windows_.input_of(band);
  WindowSource source{};
  // Taps that are joined need their padding beside them, even so.
  if (reads_in_place_ && windows_.copied_pixels(band.sizes) == 0) {
    const PixelsOf<uint8_t> stored = reader_.stored(tensors.inputs, box);
    source = {stored.data, stored.strides, 1, nullptr};
  } else {
    source = reader_.copy(tensors, slot, box, zero_point, input_.in(tensors, slot));
  }
  source.padding = padding_.in(tensors, slot);
  source.skips_padding = zero_point == 0 && has_long_taps(shape_);
  return windows_.table(windows_.phases().front(), band, box, source, knobs_.mr, 1, table_.in(tensors, slot));
}

void ByteConv::run_items(const Tensors& tensors, const uint32_t* packed, const ProductTerms& terms,
                         Range range) const {
  const auto zero_point = static_cast<uint8_t>(terms.columns.x_zero_point);
  uint8_t* const padding = padding_.in(tensors, range.slot);
  if (x_bytes_ == 1) std::fill_n(padding, windows_.padding_elements(), zero_point);
  if (x_bytes_ > 1)
    std::fill_n(reinterpret_cast<uint16_t*>(padding), windows_.padding_elements(), zero_point);

  const BlockOrder order(bands_.count(), chunks_, knobs_.splits_columns ? sharing_.threads : 1);
  PanelTask task{
      .packed = packed,
      .segment_count = windows_.most_segments(),
      .zeros = zero_point == 0 && std::ranges::any_of(shape_.axes, reads_padding) ? padding : nullptr,
      .row_sums = row_sums_.in(tensors, range.slot)};
  for (int64_t item = range.begin; item < range.end; ++item) {
    const auto [number, chunk] = order[item];
    const Band band = bands_[number];
    if (item == range.begin || order[item - 1].block != number) {
      const WindowTable table = table_of(tensors, range.slot, band, zero_point);
      task.segments = table.segments;
      task.tiles = table.tiles;
      task.tile_count = table.tile_count;
    }
    task.first_panel = part_start(panels_.count(), chunks_, chunk);
    task.end_panel = part_start(panels_.count(), chunks_, chunk + 1);
    const BlockOrder::Item next = order[std::min(item + 1, order.count() - 1)];
    // Weights that stay in L2 are not there yet for the first band.
    const bool fetches_weights =
        knobs_.streams_weights || (number == order[range.begin].block && panels_.count() > 1);
    task.next_panel = !fetches_weights           ? -1
                      : item + 1 < order.count() ? part_start(panels_.count(), chunks_, next.chunk)
                                                 : task.end_panel - 1;
    task.next_rows = {};
    if (!fetches_weights && next.block != number)
      task.next_rows = reader_.stored_rows(tensors.inputs, windows_.input_of(bands_[next.block]));
    const int64_t channel = panels_[task.first_panel].channel;
    const BytePanel& last = panels_[task.end_panel - 1];
    const PixelRun run{band.image, bands_.first_pixel(band), band.pixels(), channel,
                       last.channel + last.columns - channel};
    float* const results = results_.in(tensors, range.slot);
    task.place = writer_.place(tensors, run, results);
    panels_.run(task, writer_.epilogue(), terms);
    writer_.write(tensors, run, results);
  }
}

}  // namespace temper::cpu
