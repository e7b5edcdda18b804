#include "kernels/cpu/pool/pool.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "core/arithmetic.h"
#include "core/system/memory.h"

namespace temper::cpu {
namespace {

// The taps of output `position` that lie in [low, high).
PoolWindow clip(const PoolAxis& axis, int64_t position, int64_t low, int64_t high) {
  const int64_t start = position * axis.stride - axis.pad_before;
  const auto taps_below = [&](int64_t bound) {
    return std::min(axis.kernel, ceil_div(std::max<int64_t>(0, bound - start), axis.dilation));
  };
  const int64_t skipped = taps_below(low);
  const int64_t taps = taps_below(high) - skipped;
  return {taps == 0 ? 0 : start + skipped * axis.dilation, taps};
}

// One tap of neighbouring outputs.
struct TapRun {
  int64_t count;
  int64_t stride;
  int64_t index_step;
};

// Gives the tap's index to each output whose maximum it holds. A NaN in a window is always its maximum. It
// has no branch, since none could be predicted.
void note_matches(TapRun run, const float* x, int64_t index, const float* maxima, int64_t* indices) {
  for (int64_t i = 0; i < run.count; ++i, index += run.index_step) {
    const float value = x[i * run.stride];
    const int64_t mask =
        -(static_cast<int64_t>(value == maxima[i]) | static_cast<int64_t>(std::isnan(value)));
    indices[i] ^= (indices[i] ^ index) & mask;
  }
}

bool is_max_of_bytes(const PoolShape& shape, const Fusion& fusion) {
  const Program& before = fusion.before;
  return bits_of(fusion.after.output) == 8 && before.inputs.front().dtype == fusion.after.output &&
         !shape.average && shape.channels >= least_pooled_bytes && shape.indices == PoolIndices::none &&
         fusion.after.steps.empty() && before.views.empty() && before.steps.size() == 1 &&
         before.steps.front().function == Function::identity;
}

}  // namespace

Pool::Pool(const PoolShape& shape, const Fusion& fusion, const PoolKnobs& knobs,
           const Microkernels& microkernels)
    : shape_(shape),
      knobs_(knobs),
      microkernels_(&microkernels.of<PoolMicrokernels>()),
      before_(fusion.before, microkernels),
      after_(fusion.after, microkernels) {
  if (product(fusion.after.shape) == 0) {
    shape_.planes = 0;
    return;
  }
  if (microkernels_->max_of_bytes != nullptr && is_max_of_bytes(shape, fusion)) bytes_ = fusion.after.output;
  for (size_t i = 0; i < shape.axes.size(); ++i) {
    const PoolAxis& axis = shape.axes[i];
    divisors_[i].assign(axis.output + microkernels.lanes, 1);
    for (int64_t position = 0; position < axis.output; ++position) {
      windows_[i].push_back(clip(axis, position, 0, axis.input));
      const PoolWindow padded = clip(axis, position, -axis.pad_before, axis.input + axis.pad_after);
      divisors_[i][position] =
          static_cast<float>(shape.count_padding ? padded.taps : windows_[i].back().taps);
    }
  }
  if (shape.channels == 1) {
    // A padded row is written and read in whole vectors. Strides above 2 are read one element at a time.
    const PoolAxis& width = shape.axes.back();
    const int64_t outputs = width.stride <= 2 ? round_up(width.output, microkernels.lanes) : width.output;
    const int64_t read = outputs * width.stride + (width.kernel - 1) * width.dilation;
    const int64_t written = width.pad_before + round_up(width.input, microkernels.lanes);
    pitch_ = round_up(std::max(read, written), cache_line_bytes / float_bytes);
  }
  padded_rows_ = workspace_.add(knobs.rows * pitch_, knobs.sharing.threads);
  if (!works_in_blocks()) return;

  const int64_t row_floats = shape.axes.back().output * shape.channels;
  block_rows_ = std::max<int64_t>(1, staged_floats / row_floats);
  int64_t most_input = 0;
  for (int64_t row = 0; !before_.is_plain() && row < output_rows(); row += block_rows_) {
    most_input = std::max(most_input, input_under(row, std::min(row + block_rows_, output_rows())).columns);
  }
  staged_x_ = workspace_.add(most_input, knobs.sharing.threads);
  staged_y_ = workspace_.add(after_.is_plain() ? 0 : block_rows_ * row_floats, knobs.sharing.threads);
}

// From the first input row that any of these output rows needs, to the last.
Patch Pool::input_under(int64_t first_row, int64_t end_row) const {
  const auto& [depth, height, width] = shape_.axes;
  int64_t begin = std::numeric_limits<int64_t>::max();
  int64_t end = 0;
  for (int64_t row = first_row; row < end_row; ++row) {
    const PoolWindow& down = windows_[1][row % height.output];
    const PoolWindow& deep = windows_[0][row / height.output % depth.output];
    const int64_t first =
        (row / height.output / depth.output * depth.input + deep.first) * height.input + down.first;
    begin = std::min(begin, first);
    if (deep.taps * down.taps == 0) continue;
    end = std::max(
        end, first + (deep.taps - 1) * depth.dilation * height.input + (down.taps - 1) * height.dilation + 1);
  }
  const int64_t row_floats = width.input * shape_.channels;
  return Patch::flat(begin * row_floats, std::max<int64_t>(end - begin, 0) * row_floats);
}

// For one output row. The taps are taken backwards, so that the first one wins.
void Pool::find_indices(const float* x, int64_t x_origin, int64_t row, const float* maxima,
                        int64_t* indices) const {
  const auto& [depth, height, width] = shape_.axes;
  const int64_t channels = shape_.channels;
  const int64_t pixels = depth.input * height.input * width.input;
  const std::array<int64_t, 3> steps =
      shape_.indices == PoolIndices::row_major
          ? std::array<int64_t, 3>{height.input * width.input, width.input, 1}
          : std::array<int64_t, 3>{1, depth.input, depth.input * height.input};
  const int64_t plane = row / height.output / depth.output;
  const PoolWindow deep = windows_[0][row / height.output % depth.output];
  const PoolWindow down = windows_[1][row % height.output];
  std::fill_n(indices, width.output * channels, -1);
  for (int64_t tap = deep.taps * down.taps; tap-- > 0;) {
    const auto [layer_tap, row_tap] = divide(tap, down.taps);
    const int64_t z = deep.first + layer_tap * depth.dilation;
    const int64_t y = down.first + row_tap * height.dilation;
    const float* const from =
        x + (((plane * depth.input + z) * height.input + y) * width.input * channels - x_origin);
    const int64_t row_index = plane * channels * pixels + z * steps[0] + y * steps[1];
    for (int64_t i = width.kernel; i-- > 0;) {
      // The outputs whose tap lies inside the row.
      const int64_t shift = i * width.dilation - width.pad_before;
      const int64_t begin = ceil_div(std::max<int64_t>(0, -shift), width.stride);
      const int64_t end =
          std::min(width.output, ceil_div(std::max<int64_t>(0, width.input - shift), width.stride));
      // With one channel they are one run, and otherwise the channels of each are.
      for (int64_t at = begin; at < end; at = channels == 1 ? end : at + 1) {
        const int64_t column = at * width.stride + shift;
        const TapRun run = channels == 1 ? TapRun{end - begin, width.stride, width.stride * steps[2]}
                                         : TapRun{channels, 1, pixels};
        note_matches(run, from + column * channels, row_index + column * steps[2], maxima + at * channels,
                     indices + at * channels);
      }
    }
  }
}

void Pool::operator()(const Tensors& tensors) const {
  const bool is_staged = works_in_blocks();
  parallel_for(knobs_.sharing, ceil_div(output_rows(), block_rows_), [&](Range blocks) {
    const int64_t step = is_staged ? 1 : blocks.end - blocks.begin;
    for (int64_t block = blocks.begin; block < blocks.end; block += step) {
      run_rows(tensors, block * block_rows_, std::min((block + step) * block_rows_, output_rows()),
               blocks.slot);
    }
  });
}

// Without its memory.
PoolBlock Pool::block_of(int64_t first_row, int64_t end_row) const {
  const auto along = [&](size_t i) {
    const PoolAxis& axis = shape_.axes[i];
    return PoolAxisWindows{axis.input, axis.output, axis.dilation, windows_[i].data(), divisors_[i].data()};
  };
  const PoolAxis& width = shape_.axes.back();
  return {.first_row = first_row,
          .end_row = end_row,
          .depth = along(0),
          .height = along(1),
          .width = along(2),
          .channels = shape_.channels,
          .kernel = width.kernel,
          .stride = width.stride,
          .pad_before = width.pad_before,
          .average = shape_.average,
          .pitch = pitch_,
          .rows = knobs_.rows,
          .unroll = knobs_.unroll,
          .prefetch = knobs_.prefetch};
}

void Pool::run_rows(const Tensors& tensors, int64_t first_row, int64_t end_row, int64_t slot) const {
  PoolBlock block = block_of(first_row, end_row);
  if (bytes_) {
    return microkernels_->max_of_bytes(block, {static_cast<const uint8_t*>(tensors.inputs[0]),
                                               static_cast<uint8_t*>(tensors.y), bytes_ == DType::i8});
  }
  const int64_t row_floats = shape_.axes.back().output * shape_.channels;
  const Patch input = before_.is_plain() ? Patch{} : input_under(first_row, end_row);
  const Patch output = Patch::flat(first_row * row_floats, (end_row - first_row) * row_floats);
  block.y = after_.place(tensors.y, output, staged_y_.in(tensors, slot)).data;
  block.x = before_.read(tensors.inputs, input, staged_x_.in(tensors, slot)).data;
  block.x_origin = input.at;
  block.scratch = padded_rows_.in(tensors, slot);
  (shape_.channels == 1 ? microkernels_->planes : microkernels_->channels)(block);
  for (int64_t row = first_row; shape_.indices != PoolIndices::none && row < end_row; ++row) {
    find_indices(block.x, input.at, row, block.y + (row - first_row) * row_floats,
                 static_cast<int64_t*>(tensors.further_outputs[0]) + row * row_floats);
  }
  after_.write(tensors.inputs, block.y, output, tensors.y);
}

}  // namespace temper::cpu
