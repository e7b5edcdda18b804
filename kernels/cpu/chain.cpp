#include "kernels/cpu/chain.h"

#include <algorithm>
#include <array>
#include <limits>

#include "core/memory.h"
#include "kernels/cpu/strided_copy.h"

namespace temper::cpu {

Chain::Chain(const Program& program, const Leaves& leaves, ChainKnobs knobs)
    : leaves_(&leaves), knobs_(knobs), output_(program.output) {
  bool all_f32 = output_ == DType::f32 && program.views.empty();  // And read where they lie.
  for (const Step& step : program.steps) {
    Compiled& compiled = steps_.emplace_back(
        Compiled{step.function == Function::identity, leaves.elementwise(step.function), step.arguments,
                 static_cast<float>(step.alpha), static_cast<float>(step.beta)});
    for (int& argument : compiled.arguments) {
      if (argument == running_value) continue;
      const TensorType& type = program.inputs[argument];
      all_f32 = all_f32 && type.dtype == DType::f32;
      if (const auto view = program.views.find(argument); view != program.views.end()) {
        compiled.only_copies = false;
        sources_.push_back({argument, type.dtype, view->second.strides, view->second.offset, true});
      } else {
        compiled.only_copies = compiled.only_copies && type.elements() == product(program.shape);
        sources_.push_back({argument, type.dtype, broadcast_strides(type.shape, program.shape)});
      }
      argument = static_cast<int>(sources_.size()) - 1;
    }
  }
  merge_axes(program.shape);
  is_plain_ = all_f32 && sources_.size() <= 1 && std::ranges::all_of(steps_, &Compiled::only_copies);
  knobs_.bypass_cache = knobs.bypass_cache && output_ == DType::f32;
  // A single step on f32 goes straight from the inputs to the output.
  if (all_f32 && steps_.size() == 1 && !knobs_.bypass_cache)
    knobs_.chunk = std::numeric_limits<int64_t>::max();
}

void Chain::merge_axes(const Shape& shape) {
  const std::vector<Source> unmerged = sources_;
  for (Source& source : sources_) source.strides = {1, 1};
  shape_ = {1, 1};
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] == 1) continue;
    bool continues = true;
    for (size_t i = 0; i < sources_.size(); ++i) {
      continues = continues && (shape_.back() == 1 ||
                                sources_[i].strides.back() == unmerged[i].strides[axis] * shape[axis]);
    }
    if (!continues) shape_.push_back(1);
    shape_.back() *= shape[axis];
    for (size_t i = 0; i < sources_.size(); ++i) {
      sources_[i].strides.resize(shape_.size());
      sources_[i].strides.back() = unmerged[i].strides[axis];
    }
  }
}

void Chain::run(Inputs inputs, const float* start, int64_t at, int64_t count, void* to) const {
  const int64_t columns = shape_.back();
  const int64_t row_count = shape_[shape_.size() - 2];
  const int64_t size = size_of(output_);
  for (int64_t done = 0; done < count;) {
    // Whole rows up to the end of their axis, or else a piece of one row.
    const int64_t most = std::min(count - done, knobs_.chunk);
    const int64_t length = std::min(columns - (at + done) % columns, most);
    const int64_t rows =
        length == columns ? std::min(row_count - (at + done) / columns % row_count, most / columns) : 1;
    run_chunk(inputs, start != nullptr ? start + done : nullptr, {at + done, rows, length, length},
              static_cast<std::byte*>(to) + done * size);
    done += rows * length;
  }
  if (knobs_.bypass_cache) leaves_->convert.finish_bypass();
}

ElementwiseInput Chain::fetch(const Source& source, Inputs inputs, Patch patch, float* scratch) const {
  const int64_t offset = source.offset + offset_of(patch.at, shape_, source.strides);
  const int64_t row_stride = source.strides[shape_.size() - 2];
  const bool repeats = source.strides.back() == 0;
  if (source.dtype == DType::f32 && (repeats || source.strides.back() == 1))
    return {static_cast<const float*>(inputs[source.input]) + offset, row_stride, repeats};

  const int64_t size = size_of(source.dtype);
  const int64_t width = repeats ? 1 : patch.columns;
  const int64_t rows = row_stride == 0 ? 1 : patch.rows;
  // Unless the input is a view, its rows either follow each other or are all the same row.
  const void* stored = static_cast<const std::byte*>(inputs[source.input]) + offset * size;
  std::array<int64_t, max_chunk> gathered;
  if (source.is_view) {
    copy_run({width, offset, source.strides.back(), rows, row_stride}, inputs[source.input], size,
             reinterpret_cast<std::byte*>(gathered.data()));
    stored = gathered.data();
  }
  leaves_->convert.widen(source.dtype, stored, rows * width, scratch);
  return {scratch, row_stride == 0 ? 0 : width, repeats};
}

void Chain::run_chunk(Inputs inputs, const float* start, Patch patch, std::byte* to) const {
  alignas(cache_line_bytes) std::array<std::array<float, max_chunk>, 4> scratch;
  const int64_t count = patch.rows * patch.columns;
  const bool ends_in_place = output_ == DType::f32 && !knobs_.bypass_cache;
  const float* running = start;
  for (const Compiled& step : steps_) {
    float* const result =
        ends_in_place && &step == &steps_.back() ? reinterpret_cast<float*>(to) : scratch.back().data();
    ElementwiseBlock block{
        .y = result, .rows = patch.rows, .columns = patch.columns, .alpha = step.alpha, .beta = step.beta};
    for (size_t i = 0; i < std::size(block.inputs); ++i) {
      if (i >= step.arguments.size()) {
        block.inputs[i] = block.inputs[0];
      } else if (step.arguments[i] == running_value) {
        block.inputs[i] = {running, patch.columns, false};
      } else {
        block.inputs[i] =
            fetch(sources_[step.arguments[i]], inputs, patch, step.only_copies ? result : scratch[i].data());
      }
    }
    // A copy is skipped unless it is what puts the values in the output.
    const bool is_skipped =
        step.only_copies && (block.inputs[0].data == result || result == scratch.back().data());
    if (!is_skipped) step.leaf(block);
    running = is_skipped ? block.inputs[0].data : result;
  }
  if (knobs_.bypass_cache) {
    leaves_->convert.copy_past_cache(running, count, reinterpret_cast<float*>(to));
  } else if (static_cast<const void*>(running) != to) {
    leaves_->convert.narrow(output_, running, count, to);
  }
}

Rows<const float> Chain::read(Inputs inputs, Patch patch, float* scratch) const {
  if (is_plain_) return {static_cast<const float*>(inputs[sources_.front().input]) + patch.at, patch.stride};
  const int64_t runs = patch.columns == patch.stride ? 1 : patch.rows;
  const int64_t length = runs == 1 ? patch.rows * patch.columns : patch.columns;
  for (int64_t i = 0; i < runs; ++i)
    run(inputs, nullptr, patch.at + i * patch.stride, length, scratch + i * length);
  return {scratch, patch.columns};
}

Rows<float> Chain::place(void* y, Patch patch, float* scratch) const {
  return is_plain_ ? Rows<float>{static_cast<float*>(y) + patch.at, patch.stride}
                   : Rows<float>{scratch, patch.columns};
}

void Chain::write(Inputs inputs, const float* scratch, Patch patch, void* y) const {
  if (is_plain_ && scratch == static_cast<float*>(y) + patch.at) return;
  const int64_t runs = patch.columns == patch.stride ? 1 : patch.rows;
  const int64_t length = runs == 1 ? patch.rows * patch.columns : patch.columns;
  for (int64_t i = 0; i < runs; ++i) {
    const int64_t at = patch.at + i * patch.stride;
    run(inputs, scratch + i * length, at, length, static_cast<std::byte*>(y) + at * size_of(output_));
  }
}

}  // namespace temper::cpu
