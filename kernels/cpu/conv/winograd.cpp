#include "kernels/cpu/conv/winograd.h"

#include <algorithm>

namespace temper::cpu {
namespace {

// Calls body(run) for the pixels of a box, in as few runs as there can be.
template <class Body>
void for_runs_of_box(const ImageBox& box, int64_t width, int64_t channel, int64_t channels,
                     const Body& body) {
  const int64_t joined = box.counts[2] == width ? box.counts[1] : 1;
  for (int64_t image = box.first[0]; image < box.first[0] + box.counts[0]; ++image) {
    for (int64_t row = box.first[1]; row < box.first[1] + box.counts[1]; row += joined)
      body(PixelRun{image, row * width + box.first[2], joined * box.counts[2], channel, channels});
  }
}

const WinogradForm& form_for(const WinogradKnobs& knobs, const TileGrid& grid,
                             const WinogradMicrokernels& table) {
  if (knobs.tile == 2) return table.f2;
  return knobs.stage != 0 && grid.most_tiles() <= fused_winograd_tiles ? table.fused_f4 : table.f4;
}

}  // namespace

// Some panels of one group, over a block. After a thread's last comes one with neither.
struct WinogradConv::Task {
  TileBlock block;
  int64_t group;
  int64_t first_panel;
  int64_t end_panel;
};

// What to prefetch during one panel's products. What there is no room for is left out.
class WinogradConv::Regions {
 public:
  std::span<const PrefetchRegion> all() const { return {regions_.data(), count_}; }

  void add(uintptr_t start, int64_t bytes, int64_t stride, int64_t count) {
    if (count_ == regions_.size() || bytes <= 0 || count <= 0) return;
    regions_[count_++] = bytes == stride || count == 1
                             ? PrefetchRegion{start, cache_line_bytes, cache_line_bytes,
                                              ceil_div(bytes * count, cache_line_bytes)}
                             : PrefetchRegion{start, bytes, stride, count};
  }

  void add(const void* image, int64_t bytes, ConvChannels channels, int64_t pixels, const PixelRun& run) {
    const uintptr_t start = reinterpret_cast<uintptr_t>(image) + run.image * pixels * channels.count * bytes;
    if (channels.are_last()) {
      add(start + (run.pixel * channels.count + run.channel) * bytes, run.channels * bytes,
          channels.count * bytes, run.pixels);
    } else {
      add(start + (run.channel / channels.block * pixels + run.pixel) * channels.block * bytes,
          run.pixels * channels.block * bytes, pixels * channels.block * bytes,
          ceil_div(run.channels, channels.block));
    }
  }

 private:
  std::array<PrefetchRegion, 32> regions_;
  size_t count_ = 0;
};

WinogradConv::WinogradConv(const Conv& conv, const WinogradKnobs& knobs, const Microkernels& microkernels)
    : shape_(conv.shape),
      knobs_(knobs),
      sharing_(conv.sharing),
      lanes_(microkernels.lanes),
      padded_outputs_(round_up(shape_.group_outputs(), lanes_)),
      panels_(ceil_div(shape_.group_outputs(), knobs_.nr)),
      depth_(round_up(shape_.group_inputs(), winograd_round)),
      x_bytes_(size_of(conv.fusion.after.inputs[0].dtype)),
      y_bytes_(size_of(conv.fusion.after.output)),
      packed_dtype_(PackedDType::of(conv), microkernels),
      task_dtype_(knobs.stage == 0 ? DType::f32 : PackedDType::of(conv), microkernels),
      grid_(shape_, knobs.tile, knobs.mc),
      form_(&form_for(knobs, grid_, *microkernels.of<ConvMicrokernels>().winograd)),
      // An odd count spreads a tile's positions over the sets of the cache.
      slots_(std::max<int64_t>((grid_.most_tiles() + 1) | 1, fused_winograd_slots)),
      reader_(conv, microkernels),
      writer_(conv, microkernels) {
  operands_ = ConvOperands(conv, packed_floats(), workspace_, microkernels);
  const int64_t channels = std::min(knobs.kc, round_up(depth_, winograd_line));
  const auto add = [&](int64_t floats) { return workspace_.add(floats, sharing_.threads); };
  input_scratch_ = add(reader_.reads_in_place() ? 0 : grid_.most_inputs() * channels);
  output_scratch_ = add(writer_.writes_in_place() ? 0 : grid_.most_outputs() * shape_.group_outputs());
  transformed_inputs_ = add(positions() * slots_ * channels);
  wide_filters_ = transforms_first() ? workspace_.add(flag_at(task_dtype_) + 1)
                                     : add(task_dtype_.is_narrow() ? channels * knobs_.nr * 9 : 0);
  staged_filters_ = add(form_->positions * (knobs.stage + 1) * knobs_.nr);
  sums_ = add(positions() * slots_ * knobs_.nr);
}

// Panels are numbered through all the groups. The last of a group may be narrower.
int64_t WinogradConv::width_of(int64_t panel) const {
  return std::min(knobs_.nr, padded_outputs_ - divide(panel, panels_).remainder * knobs_.nr);
}

// How many filters are packed before those of that panel and input channel.
int64_t WinogradConv::filters_before(int64_t panel, int64_t channel) const {
  const auto [group, in_group] = divide(panel, panels_);
  return (group * padded_outputs_ + in_group * knobs_.nr) * depth_ + channel * width_of(panel);
}

// They follow the plain filters, which a tile that is not finite still needs. `channel` starts a cache block.
int64_t WinogradConv::transformed_at(int64_t panel, int64_t channel) const {
  return filters_at(all_panels(), 0) + filters_before(panel, channel) * positions();
}

void WinogradConv::pack(const float* weights, float* packed) const {
  const int64_t inputs = shape_.group_inputs();
  const std::span all(weights, shape_.y.count * inputs * 9);
  packed[flag_at(packed_dtype_)] =
      std::ranges::all_of(all, [](float weight) { return weight == 1; }) ? 1.0F : 0.0F;
  parallel_for(sharing_, all_panels(), [&](Range range) {
    for (int64_t panel = range.begin; panel < range.end; ++panel) {
      const int64_t first = panel % panels_ * knobs_.nr;
      const int64_t columns = std::min(knobs_.nr, shape_.group_outputs() - first);
      const float* const filters = weights + (panel / panels_ * shape_.group_outputs() + first) * inputs * 9;
      for (int64_t input = 0; input < depth_; ++input) {
        std::array<float, 9 * max_winograd_vectors * winograd_line> taps;
        float* to = taps.data();
        if (input >= inputs || columns % lanes_ != 0) std::fill_n(to, width_of(panel) * 9, 0.0F);
        for (int64_t vector = 0; input < inputs && vector < columns; vector += lanes_, to += 9 * lanes_) {
          for (int64_t lane = 0; lane < std::min(lanes_, columns - vector); ++lane) {
            const float* const filter = filters + ((vector + lane) * inputs + input) * 9;
            for (int64_t tap = 0; tap < 9; ++tap) to[tap * lanes_ + lane] = filter[tap];
          }
        }
        packed_dtype_.store(taps.data(), width_of(panel) * 9, packed, filters_at(panel, input));
      }
      if (knobs_.stage == 0 && !transforms_first()) pack_transformed(panel, packed);
    }
  });
}

void WinogradConv::pack_transformed(int64_t panel, float* packed) const {
  for (int64_t channel = 0; channel < depth_; channel += knobs_.kc) {
    form_->transform_filters(packed + filters_at(panel, channel),
                             std::min(knobs_.kc, depth_ - channel) * width_of(panel) / lanes_,
                             packed + transformed_at(panel, channel));
  }
}

// Makes of narrow filters what `pack` makes of f32 ones.
const float* WinogradConv::transform_all(const float* packed, float* wide) const {
  wide[flag_at(task_dtype_)] = packed[flag_at(packed_dtype_)];
  parallel_for(sharing_, all_panels(), [&](Range range) {
    for (int64_t panel = range.begin; panel < range.end; ++panel) {
      packed_dtype_.load(packed, filters_at(panel, 0), depth_ * width_of(panel) * 9,
                         wide + filters_at(panel, 0));
      pack_transformed(panel, wide);
    }
  });
  return wide;
}

// Items are panels, within blocks, within groups. A task takes those of one block, up to `end`.
WinogradConv::Task WinogradConv::task_at(int64_t item, int64_t end) const {
  const auto [rest, panel] = divide(item, panels_);
  const auto [group, block] = divide(rest, grid_.blocks());
  return {grid_.block(block), group, panel, std::min(panels_, panel + end - item)};
}

void WinogradConv::operator()(const Tensors& tensors) const {
  const int64_t items = grid_.blocks() * all_panels();
  if (items == 0) return;
  const float* const packed = operands_.weights(*this, tensors);
  const float* const weights = transforms_first() ? transform_all(packed, wide_filters_.in(tensors)) : packed;
  const float* const bias = operands_.bias(tensors);
  parallel_for(sharing_, items, [&](Range range) {
    Task task = task_at(range.begin, range.end);
    for (int64_t item = range.begin; item < range.end;) {
      item += task.end_panel - task.first_panel;
      const Task next = item < range.end ? task_at(item, range.end) : Task{};
      run_task(tensors, weights, bias, task, next, range.slot);
      task = next;
    }
  });
}

void WinogradConv::run_task(const Tensors& tensors, const float* weights, const float* bias, const Task& task,
                            const Task& next, int64_t slot) const {
  const ImageBox& inputs = task.block.inputs;
  const ImageBox& outputs = task.block.outputs;
  const int64_t width = shape_.axes[2].output;
  const BoxStrides x = reader_.reads_in_place()
                           ? BoxStrides{shape_.input_pixels(), shape_.axes[2].input}
                           : BoxStrides{inputs.counts[1] * inputs.counts[2], inputs.counts[2]};
  const BoxStrides y = writer_.writes_in_place()
                           ? BoxStrides{shape_.output_pixels(), width}
                           : BoxStrides{outputs.counts[1] * outputs.counts[2], outputs.counts[2]};
  std::array<WinogradTile, max_block_tiles> tiles;
  WinogradBlock block{.slots = slots_, .x_row = x.row, .inputs = transformed_inputs_.in(tensors, slot)};
  grid_.list_tiles(task.block, x, y, tiles.data(), block);

  const int64_t first_output = task.group * shape_.group_outputs() + task.first_panel * knobs_.nr;
  const int64_t columns =
      std::min(task.end_panel * knobs_.nr, shape_.group_outputs()) - task.first_panel * knobs_.nr;
  float* scratch = output_scratch_.in(tensors, slot);
  const RunPlace place = writer_.place(
      tensors, bias,
      {outputs.first[0], outputs.first[1] * width + outputs.first[2], 1, first_output, columns}, scratch);
  for (int64_t channel = 0; channel < depth_; channel += knobs_.kc) {
    read_inputs(tensors, task, channel, slot, block);
    form_->transform_inputs(block);
    for (int64_t i = task.first_panel, column = 0; i < task.end_panel; ++i, column += knobs_.nr) {
      Regions regions;
      find_upcoming(tensors, weights, task, next, channel, i, regions);
      const int64_t number = task.group * panels_ + i;
      const WinogradPanel panel{
          .filters = task_dtype_.load(weights, filters_at(number, channel),
                                      std::min(knobs_.kc, depth_ - channel) * width_of(number) * 9,
                                      wide_filters_.in(tensors, transforms_first() ? 0 : slot)),
          .transformed = knobs_.stage == 0 ? weights + transformed_at(number, channel) : nullptr,
          .staged = staged_filters_.in(tensors, slot),
          .stage = knobs_.stage,
          .columns = std::min(knobs_.nr, columns - column),
          .sums = sums_.in(tensors, slot),
          .ahead = regions.all().data(),
          .regions_ahead = std::ssize(regions.all()),
          .by_definition = weights[flag_at(task_dtype_)] != 0};
      form_->multiply(block, panel);
      Epilogue epilogue =
          channel + knobs_.kc >= depth_ ? place.epilogue : Epilogue{.bias = place.epilogue.bias};
      if (epilogue.bias != nullptr) epilogue.bias += column;
      if (epilogue.residual != nullptr) epilogue.residual += column;
      form_->transform_sums(block, panel, {place.y + column, place.stride, y.row, channel > 0, epilogue});
    }
  }
  for_runs_of_box(outputs, width, first_output, columns, [&](const PixelRun& run) {
    writer_.write(tensors, run, scratch);
    if (!writer_.writes_in_place()) scratch += run.pixels * columns;
  });
}

void WinogradConv::read_inputs(const Tensors& tensors, const Task& task, int64_t channel, int64_t slot,
                               WinogradBlock& block) const {
  const ImageBox& inputs = task.block.inputs;
  float* const scratch = input_scratch_.in(tensors, slot);
  block.channels = std::min(knobs_.kc, shape_.group_inputs() - channel);
  if (inputs.pixels() == 0) return;
  for (int64_t i = 0; i < (reader_.reads_in_place() ? 1 : inputs.counts[0]); ++i) {
    const BoxPixels pixels = reader_.read(tensors.inputs,
                                          {inputs.first[0] + i,
                                           {0, inputs.first[1], inputs.first[2]},
                                           {1, inputs.counts[1], inputs.counts[2]},
                                           task.group * shape_.group_inputs() + channel,
                                           block.channels},
                                          scratch + i * inputs.counts[1] * inputs.counts[2] * block.channels);
    if (i > 0) continue;
    block.x = pixels.data;
    block.x_stride = pixels.strides[2];
  }
}

// The transforms have too little arithmetic to hide a miss, so the products before them prefetch: this
// panel's output and residual, a share of the next input, and the next panel's filters.
void WinogradConv::find_upcoming(const Tensors& tensors, const float* weights, const Task& task,
                                 const Task& next, int64_t channel, int64_t panel, Regions& regions) const {
  const bool is_last = channel + knobs_.kc >= depth_;
  const int64_t first_output = task.group * shape_.group_outputs() + panel * knobs_.nr;
  for_runs_of_box(task.block.outputs, shape_.axes[2].output, first_output,
                  std::min(knobs_.nr, shape_.group_outputs() - panel * knobs_.nr), [&](const PixelRun& run) {
                    if (!is_last && !writer_.writes_in_place()) return;
                    regions.add(tensors.y, y_bytes_, shape_.y, shape_.output_pixels(), run);
                    const float* const residual =
                        writer_.place(tensors, nullptr, run, nullptr).epilogue.residual;
                    if (is_last && residual != nullptr) {
                      regions.add(reinterpret_cast<uintptr_t>(residual), run.channels * float_bytes,
                                  shape_.y.count * float_bytes, run.pixels);
                    }
                  });

  const Task& later = is_last ? next : task;
  const int64_t later_channel = is_last ? 0 : channel + knobs_.kc;
  const int64_t channels = std::min(knobs_.kc, shape_.group_inputs() - later_channel);
  const auto share_from = [&](int64_t number) {
    const int64_t lines = ceil_div(channels, winograd_line);
    return std::min(
        channels,
        part_start(lines, task.end_panel - task.first_panel, number - task.first_panel) * winograd_line);
  };
  for_runs_of_box(later.block.inputs, shape_.axes[2].input,
                  later.group * shape_.group_inputs() + later_channel + share_from(panel),
                  share_from(panel + 1) - share_from(panel), [&](const PixelRun& run) {
                    regions.add(tensors.inputs[0], x_bytes_, shape_.x, shape_.input_pixels(), run);
                  });

  // Transformed filters are read in order, and faster than prefetches could be spread.
  const bool stays = panel + 1 < task.end_panel;
  if (knobs_.stage == 0 || (!stays && later.end_panel == 0)) return;
  const int64_t number = stays ? task.group * panels_ + panel + 1 : later.group * panels_ + later.first_panel;
  const int64_t first = stays ? channel : later_channel;
  regions.add(reinterpret_cast<uintptr_t>(weights + task_dtype_.floats(filters_at(number, first))),
              task_dtype_.floats(std::min(knobs_.kc, depth_ - first) * width_of(number) * 9) * float_bytes, 0,
              1);
}

}  // namespace temper::cpu
