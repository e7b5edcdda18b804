#include "kernels/cpu/conv/direct.h"

#include <algorithm>

namespace temper::cpu {
namespace {

// A longer sum in one f32 accumulator would lose small terms.
constexpr int64_t longest_direct_block = 4096;

// Bounds a band's table of addresses, and its copies of the input and the output.
constexpr int64_t most_band_addresses = 1 << 17;
constexpr int64_t most_band_floats = 1 << 20;

ConvShape in_words(ConvShape shape, int64_t word_terms) {
  if (shape.x.are_last()) shape.x.block /= word_terms;
  shape.x.count /= word_terms;
  return shape;
}

// With the channels last, the input is words as it lies.
Conv as_it_is_read(Conv conv, int64_t word_terms) {
  if (word_terms == 1 || !conv.shape.x.are_last()) return conv;
  conv.shape = in_words(conv.shape, word_terms);
  Program& before = conv.fusion.before;
  before.shape = {product(before.shape) / word_terms};
  before.inputs[0] = {before.shape};
  return conv;
}

// Spreads the prefetches of `floats` over that many rounds, with at most two lines in each.
PrefetchStream stream_over(const float* start, int64_t floats, int64_t rounds) {
  const int64_t step =
      std::min(ceil_div(floats * float_bytes, std::max<int64_t>(rounds, 1)), 2 * cache_line_bytes);
  return {reinterpret_cast<uintptr_t>(start), static_cast<uintptr_t>(step)};
}

}  // namespace

// Some panels over a band.
struct DirectConv::Task {
  int64_t band;
  int64_t first_panel;
  int64_t end_panel;
  const float* weights;
  float* wide_weights;
  RunPlace place;
  int64_t next_panel;  // The first of the task after it.
  bool has_next_band;  // Or else that may be another thread's, whose cache lines a prefetch would take away.
};

// What the next band will wait for: its input, its residual and its output.
struct DirectConv::Upcoming {
  std::array<std::span<const float>, 3> parts;

  // For one of `runs` that are left, a piece of the part that has most left.
  PrefetchStream take(int64_t runs, int64_t rounds) {
    std::span<const float>& part = *std::ranges::max_element(parts, {}, &std::span<const float>::size);
    const int64_t share = ceil_div(std::ssize(parts[0]) + std::ssize(parts[1]) + std::ssize(parts[2]), runs);
    const PrefetchStream stream = stream_over(part.data(), std::min(share, std::ssize(part)), rounds);
    part = part.subspan(std::min(stream.step * rounds / sizeof(float), part.size()));
    return stream;
  }
};

DirectConv::DirectConv(const Conv& conv, const DirectConvKnobs& knobs, const Microkernels& microkernels,
                       Extension extension)
    : word_terms_(extension == Extension::bf16 ? 2 : 1),
      shape_(in_words(conv.shape, word_terms_)),
      pairs_copies_(word_terms_ > 1 && !conv.shape.x.are_last()),
      packed_dtype_(word_terms_ > 1 ? DType::bf16 : PackedDType::of(conv), microkernels),
      chain_(microkernels.chain),
      knobs_(knobs),
      sharing_(conv.sharing),
      table_(word_terms_ > 1 ? microkernels.of<ConvMicrokernels>().bf16_direct
                             : microkernels.of<ConvMicrokernels>().direct),
      lanes_(microkernels.lanes),
      depth_(shape_.taps() * shape_.group_inputs()),
      padded_outputs_(round_up(shape_.group_outputs(), lanes_)),
      reader_(as_it_is_read(conv, word_terms_), microkernels),
      writer_(conv, microkernels, finishing()),
      windows_(shape_, reader_.reads_in_place(), block_words()) {
  for (int64_t group = 0; group < shape_.groups && padded_outputs_ > 0; ++group) {
    for (int64_t column = 0; column < shape_.group_outputs(); column += knobs.nr) {
      const int64_t columns = std::min(knobs.nr, shape_.group_outputs() - column);
      panels_.push_back({group, group * shape_.group_outputs() + column, columns, round_up(columns, lanes_),
                         (group * padded_outputs_ + column) * depth_});
    }
  }
  operands_ = ConvOperands(conv, packed_floats(), workspace_, microkernels);
  if (panels_.empty() || shape_.batch * shape_.output_pixels() == 0) return;
  cut_work();
  const Band band = bands_[0];
  input_scratch_ =
      workspace_.add(windows_.copied_pixels(band.sizes) * shape_.x.count * word_terms_, sharing_.threads);
  const int64_t channels = std::min(shape_.y.count, ceil_div(std::ssize(panels_), chunks_) * knobs.nr);
  output_scratch_ =
      workspace_.add(writer_.writes_in_place() ? 0 : band.pixels() * channels, sharing_.threads);
  table_scratch_ = workspace_.add(windows_.table_floats(band.pixels()), sharing_.threads);
  wide_weights_ =
      workspace_.add(widens_weights() ? std::min(depth_, block_words()) * knobs.nr : 0, sharing_.threads);
}

int64_t DirectConv::block_words() const {
  return knobs_.kc == 0 ? longest_direct_block / word_terms_ : knobs_.kc;
}

// A sum that takes several blocks waits in the output between them, and must not be rounded there.
Finishing DirectConv::finishing() const {
  return word_terms_ > 1 && depth_ <= block_words() && shape_.group_outputs() % lanes_ == 0
             ? Finishing::in_f32_or_bf16
             : Finishing::in_f32;
}

// Into bands and chunks of panels that fit the cache blocks, and then finer, until each thread has its tasks.
void DirectConv::cut_work() {
  const auto panels = std::ssize(panels_);
  const int64_t tasks = sharing_.total_tasks();
  chunks_ = knobs_.nc == 0 ? 1 : std::min(panels, ceil_div(shape_.y.count, knobs_.nc));
  if (knobs_.splits_channels) chunks_ = std::min(panels, round_up(chunks_, tasks));

  const int64_t copied = std::max(reader_.reads_in_place() ? 0 : shape_.x.count,
                                  writer_.writes_in_place() ? 0 : shape_.y.count / chunks_);
  int64_t pixels = knobs_.mc == 0 ? shape_.output_pixels() : knobs_.mc * std::ssize(windows_.phases());
  pixels = std::min(
      {pixels, most_band_addresses / (windows_.most_segments() + 4), most_band_floats / (copied + 1)});
  bands_ =
      Bands(shape_, {.pixels = pixels, .least_pixels = knobs_.mr, .chunks = chunks_, .sharing = sharing_});
  if (bands_.count() * chunks_ < tasks) chunks_ = std::min(panels, ceil_div(tasks, bands_.count()));
}

PixelRun DirectConv::run_of(const Band& band, int64_t first_panel, int64_t end_panel) const {
  const int64_t channel = panels_[first_panel].channel;
  const Panel& last = panels_[end_panel - 1];
  return {band.image, bands_.first_pixel(band), band.pixels(), channel,
          last.channel + last.columns - channel};
}

void DirectConv::pack(const float* weights, float* packed) const {
  const int64_t inputs = shape_.group_inputs();
  const int64_t taps = shape_.taps();
  const int64_t input_stride = shape_.transposed ? shape_.group_outputs() * taps : taps;
  const int64_t output_stride = shape_.transposed ? taps : inputs * word_terms_ * taps;
  parallel_for(sharing_, std::ssize(panels_), [&](Range range) {
    for (int64_t i = range.begin; i < range.end; ++i) {
      const Panel& panel = panels_[i];
      const float* const from = weights + panel.group * shape_.group_outputs() * depth_ * word_terms_ +
                                (panel.channel - panel.group * shape_.group_outputs()) * output_stride;
      std::fill_n(packed + packed_at(panel.offset), packed_at(panel.width * depth_), 0.0F);
      std::array<float, 2 * max_direct_vectors * cache_line_bytes / float_bytes> row{};
      for (int64_t input = 0; input < inputs; ++input) {
        int64_t at = panel.offset + input * panel.width;
        for (const Phase& phase : windows_.phases()) {
          for (const int64_t tap : phase.taps) {
            for (int64_t term = 0; term < word_terms_; ++term) {
              const float* const first = from + (input * word_terms_ + term) * input_stride + tap;
              for (int64_t column = 0; column < panel.columns; ++column)
                row[column * word_terms_ + term] = first[column * output_stride];
            }
            packed_dtype_.store(row.data(), panel.width * word_terms_, packed, at * word_terms_);
            at += inputs * panel.width;
          }
        }
      }
    }
  });
}

void DirectConv::operator()(const Tensors& tensors) const {
  if (bands_.count() == 0) return;
  const float* const weights = operands_.weights(*this, tensors);
  const float* const bias = operands_.bias(tensors);
  const auto panels = std::ssize(panels_);
  const auto band_and_chunk = [&](int64_t item) {
    if (!knobs_.splits_channels) return divide(item, chunks_);
    const auto [chunk, band] = divide(item, bands_.count());
    return Division{band, chunk};
  };
  parallel_for(sharing_, bands_.count() * chunks_, [&](Range range) {
    BoxPixels input{};
    for (int64_t item = range.begin; item < range.end; ++item) {
      const auto [number, chunk] = band_and_chunk(item);
      const Band band = bands_[number];
      const PixelBox box = windows_.input_of(band);
      if (item == range.begin || band_and_chunk(item - 1).quotient != number)
        input = read_words(tensors, box, input_scratch_.in(tensors, range.slot));
      Task task{.band = number,
                .first_panel = part_start(panels, chunks_, chunk),
                .end_panel = part_start(panels, chunks_, chunk + 1),
                .weights = weights,
                .wide_weights = wide_weights_.in(tensors, range.slot),
                .next_panel = part_start(panels, chunks_, band_and_chunk(item + 1).remainder % chunks_),
                .has_next_band = item + 1 < range.end};
      const PixelRun run = run_of(band, task.first_panel, task.end_panel);
      float* const output = output_scratch_.in(tensors, range.slot);
      task.place = writer_.place(tensors, bias, run, output);
      for (const Phase& phase : windows_.phases()) {
        run_phase(tensors, task, phase,
                  windows_.table(phase, band, box, input, knobs_.mr, task.place.stride,
                                 table_scratch_.in(tensors, range.slot)));
      }
      writer_.write(tensors, run, output);
    }
  });
}

BoxPixels DirectConv::read_words(const Tensors& tensors, PixelBox box, float* scratch) const {
  if (!pairs_copies_) return reader_.read(tensors.inputs, box, scratch);
  box.channels *= word_terms_;
  BoxPixels pixels = reader_.copy(tensors.inputs, box, scratch);
  chain_->narrow(DType::bf16, scratch, box.sizes[0] * pixels.strides[0], scratch);
  for (int64_t& stride : pixels.strides) stride /= word_terms_;
  return pixels;
}

DirectConv::Upcoming DirectConv::upcoming(const Tensors& tensors, const Task& task) const {
  Upcoming next;
  if (knobs_.streams_weights || !task.has_next_band || chunks_ > 1 || shape_.transposed) return next;
  const Band band = bands_[task.band + 1];
  if (reader_.reads_in_place()) {
    const PixelBox box = windows_.input_of(band);
    const int64_t first = std::clamp<int64_t>(
        (box.first[0] * shape_.axes[1].input + box.first[1]) * shape_.axes[2].input + box.first[2], 0,
        shape_.input_pixels());
    const int64_t pixels = std::min(box.sizes[1] * box.sizes[2], shape_.input_pixels() - first);
    next.parts[0] = {static_cast<const float*>(tensors.inputs[0]) +
                         (band.image * shape_.input_pixels() + first) * shape_.x.count,
                     static_cast<size_t>(pixels * shape_.x.count)};
  }
  if (!writer_.writes_in_place()) return next;
  const RunPlace place = writer_.place(tensors, nullptr, run_of(band, 0, task.end_panel), nullptr);
  const auto floats = static_cast<size_t>(place.advanced(place.y, band.pixels() * shape_.y.count) - place.y);
  if (place.epilogue.residual != nullptr) next.parts[1] = {place.epilogue.residual, floats};
  next.parts[2] = {place.y, floats};
  return next;
}

void DirectConv::run_phase(const Tensors& tensors, const Task& task, const Phase& phase,
                           const WindowTable& table) const {
  if (table.tile_count == 0) return;
  const auto segments = std::ssize(phase.segments);
  const int64_t first_term = phase.taps_before * shape_.group_inputs();
  const int64_t longest = segments == 0 ? 1 : phase.segments.front().length;
  const int64_t blocks =
      std::max<int64_t>(1, ceil_div(segments, std::max<int64_t>(1, block_words() / longest)));
  Upcoming next_band = upcoming(tensors, task);
  int64_t runs_left = blocks * (task.end_panel - task.first_panel);
  DirectRun run{.segments = table.segments, .y_stride = table.y_stride, .is_bf16 = task.place.is_bf16};
  const Epilogue& epilogue = task.place.epilogue;
  for (int64_t block = 0, term = first_term; block < blocks; ++block) {
    run.first_segment = part_start(segments, blocks, block);
    run.end_segment = part_start(segments, blocks, block + 1);
    run.accumulates = block > 0;
    const bool is_last = block + 1 == blocks;
    int64_t length = 0;
    int64_t rounds = 0;
    for (int64_t i = run.first_segment; i < run.end_segment; ++i) {
      length += phase.segments[i].length;
      rounds += phase.segments[i].length / direct_round * table.tile_count;
    }
    for (int64_t i = task.first_panel; i < task.end_panel; ++i) {
      const Panel& panel = panels_[i];
      const int64_t column = panel.channel - panels_[task.first_panel].channel;
      run.channel = panel.group * shape_.group_inputs();
      const int64_t at = panel.offset + term * panel.width;
      run.weights = widens_weights()
                        ? packed_dtype_.load(task.weights, at, length * panel.width, task.wide_weights)
                        : task.weights + at;
      run.y = task.place.advanced(task.place.y, column);
      run.columns = panel.columns;
      run.epilogue = is_last ? epilogue : Epilogue{.bias = epilogue.bias};
      if (run.epilogue.bias != nullptr) run.epilogue.bias += column;
      if (run.epilogue.residual != nullptr)
        run.epilogue.residual = task.place.advanced(run.epilogue.residual, column);
      if (knobs_.streams_weights) {
        const bool wraps = i + 1 == task.end_panel;
        const Panel& next = panels_[!wraps ? i + 1 : is_last ? task.next_panel : task.first_panel];
        const int64_t next_term = !wraps ? term : is_last ? 0 : term + length;
        run.ahead = stream_over(task.weights + packed_at(next.offset + next_term * next.width),
                                packed_at(length * next.width), rounds);
      } else {
        run.ahead = next_band.take(runs_left--, rounds);
      }
      // A prefetch from nowhere would walk the page tables in every round.
      if (run.ahead.step == 0) run.ahead.at = reinterpret_cast<uintptr_t>(run.weights);
      const auto& microkernels = table_->tiles[panel.width / lanes_];
      for (const PixelTile* tile = table.tiles; tile->rows != 0;) tile = microkernels[tile->rows](run, tile);
    }
    term += length;
  }
}

}  // namespace temper::cpu
