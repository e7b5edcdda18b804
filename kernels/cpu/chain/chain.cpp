#include "kernels/cpu/chain/chain.h"

#include <algorithm>
#include <array>
#include <limits>

#include "core/arithmetic.h"
#include "core/system/memory.h"
#include "kernels/cpu/chain/strided_copy.h"

namespace temper::cpu {

bool is_light(Function function) {
#define TEMPER_LIGHT(name) Function::name,
  return std::ranges::count(std::array{TEMPER_LIGHT_FUNCTIONS(TEMPER_LIGHT)}, function) != 0;
}

struct Chain::Chunk {
  // One for each input of a group, and the last for results.
  alignas(cache_line_bytes) std::array<std::array<float, max_chunk>, max_light_steps + 2> scratch;
  Inputs inputs;
  Patch patch;
  const float* running;
};

Chain::Chain(const Program& program, const Microkernels& microkernels, ChainKnobs knobs)
    : microkernels_(microkernels.chain), knobs_(knobs), output_(program.output) {
  bool all_f32 = output_ == DType::f32 && program.views.empty();  // And read where they lie.
  for (const Step& step : program.steps) {
    Compiled& compiled = steps_.emplace_back(Compiled{step, step.function == Function::identity});
    for (int& argument : compiled.step.arguments) {
      if (argument == running_value) continue;
      const TensorType& type = program.inputs[argument];
      all_f32 = all_f32 && type.dtype == DType::f32;
      if (const auto view = program.views.find(argument); view != program.views.end()) {
        compiled.only_copies = false;
        sources_.push_back({argument, type.dtype, view->second.strides, view->second.offset, true});
      } else {
        const bool is_whole = type.elements() == product(program.shape);
        compiled.only_copies = compiled.only_copies && is_whole;
        if (is_whole && type.dtype == DType::f32 && prefetched_inputs_.size() + 1 < max_ahead_streams)
          prefetched_inputs_.push_back(argument);
        sources_.push_back({argument, type.dtype, broadcast_strides(type.shape, program.shape)});
      }
      argument = static_cast<int>(sources_.size()) - 1;
    }
  }
  merge_axes(program.shape);
  is_plain_ = all_f32 && sources_.size() <= 1 && std::ranges::all_of(steps_, &Compiled::only_copies);
  if (output_ != DType::f32) knobs_.store = Store::cached;
  group_steps(microkernels.if_any<LibraryElementwise>());
  // A single group on f32 goes straight from the inputs to the output.
  if (all_f32 && groups_.size() == 1 && knobs_.store != Store::bypass) {
    knobs_.chunk = std::numeric_limits<int64_t>::max();
    is_direct_ = groups_.front().microkernel != nullptr && shape_.size() == 2 && shape_.front() == 1 &&
                 knobs_.prefetch == 0 && knobs_.store == Store::cached;
  }
}

// The last group with arithmetic to spare does the prefetching.
void Chain::group_steps(const LibraryElementwise* library) {
  const auto microkernel_of = [&](Function function) {
    const ElementwiseMicrokernel theirs = library != nullptr ? library->of(function) : nullptr;
    return theirs != nullptr ? theirs : microkernels_->elementwise(function);
  };
  for (size_t i = 0; i < steps_.size(); ++i) {
    const Step& step = steps_[i].step;
    const bool light = library == nullptr && is_light(step.function);
    if (light && !groups_.empty() && groups_.back().microkernel == nullptr &&
        i - groups_.back().first < max_light_steps && step.arguments.front() == running_value &&
        std::ranges::count(step.arguments, running_value) == 1) {
      ++groups_.back().end;
      continue;
    }
    const bool is_heavy = !light && !steps_[i].only_copies;
    if (is_heavy || (light && !groups_.empty() && steps_[groups_[prefetching_group_].first].only_copies))
      prefetching_group_ = groups_.size();
    groups_.push_back({i, i + 1, light ? nullptr : microkernel_of(step.function)});
  }
  // A light step on its own gains nothing from being interpreted, unless it is to bypass the cache.
  for (Group& group : groups_) {
    if (group.end == group.first + 1 && knobs_.store == Store::cached)
      group.microkernel = microkernel_of(steps_[group.first].step.function);
  }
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

void Chain::run_direct(Inputs inputs, const float* start, int64_t at, int64_t count, float* to) const {
  const Step& step = steps_.front().step;
  const auto input = [&](size_t i) -> ElementwiseInput {
    const int argument = step.arguments[i < step.arguments.size() ? i : 0];
    if (argument == running_value) return {start, 0, false};
    const int64_t stride = sources_[argument].strides.back();
    return {static_cast<const float*>(inputs[sources_[argument].input]) + at * stride, 0, stride == 0};
  };
  groups_.front().microkernel({{input(0), input(1), input(2), input(3)},
                               to,
                               1,
                               count,
                               static_cast<float>(step.alpha),
                               static_cast<float>(step.beta),
                               {}});
}

void Chain::run(Inputs inputs, const float* start, int64_t at, int64_t count, void* to) const {
  if (is_direct_ && count > 0) return run_direct(inputs, start, at, count, static_cast<float*>(to));
  const int64_t columns = shape_.back();
  const int64_t row_count = shape_[shape_.size() - 2];
  const int64_t size = size_of(output_);
  Chunk chunk;
  chunk.inputs = inputs;
  for (int64_t done = 0; done < count;) {
    // Whole rows up to the end of their axis, or else a piece of one row.
    const int64_t most = std::min(count - done, knobs_.chunk);
    const auto [row, column] = divide(at + done, columns);
    const int64_t length = std::min(columns - column, most);
    const int64_t rows =
        length == most || length < columns
            ? 1
            : std::min(row_count - divide(row, row_count).remainder, divide(most, columns).quotient);
    chunk.patch = {at + done, rows, length, length};
    chunk.running = start != nullptr ? start + done : nullptr;
    run_chunk(chunk, static_cast<std::byte*>(to) + done * size);
    done += rows * length;
  }
  if (knobs_.store != Store::cached) microkernels_->finish_bypass();
}

ElementwiseInput Chain::fetch(int argument, const Chunk& chunk, float* scratch) const {
  const Patch& patch = chunk.patch;
  if (argument == running_value) return {chunk.running, patch.columns, false};
  const Source& source = sources_[argument];
  const Inputs inputs = chunk.inputs;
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
  microkernels_->widen(source.dtype, stored, rows * width, scratch);
  return {scratch, row_stride == 0 ? 0 : width, repeats};
}

void Chain::run_light(const Group& group, Chunk& chunk, float* result, const Ahead& ahead,
                      Store store) const {
  const ElementwiseInput start =
      fetch(steps_[group.first].step.arguments.front(), chunk, chunk.scratch[0].data());
  std::array<LightStep, max_light_steps> light;
  const size_t count = group.end - group.first;
  for (size_t i = 0; i < count; ++i) {
    const Step& step = steps_[group.first + i].step;
    light[i] = {
        step.function,
        step.arguments.size() > 1 ? fetch(step.arguments[1], chunk, chunk.scratch[i + 1].data()) : start,
        static_cast<float>(step.alpha), static_cast<float>(step.beta)};
  }
  microkernels_->light({start, light.data(), static_cast<int64_t>(count), result, chunk.patch.rows,
                        chunk.patch.columns, ahead, store});
  chunk.running = result;
}

void Chain::run_single(const Group& group, Chunk& chunk, float* result, const Ahead& ahead) const {
  const auto& [step, only_copies] = steps_[group.first];
  const ElementwiseInput x = fetch(step.arguments[0], chunk, only_copies ? result : chunk.scratch[0].data());
  const auto other = [&](size_t i) {
    const std::vector<int>& arguments = steps_[group.first].step.arguments;
    return i < arguments.size() ? fetch(arguments[i], chunk, chunk.scratch[i].data()) : x;
  };
  // A copy is skipped unless it is what puts the values in the output.
  const bool is_skipped = only_copies && (x.data == result || result == chunk.scratch.back().data());
  if (!is_skipped) {
    group.microkernel({{x, other(1), other(2), other(3)},
                       result,
                       chunk.patch.rows,
                       chunk.patch.columns,
                       static_cast<float>(step.alpha),
                       static_cast<float>(step.beta),
                       ahead});
  }
  chunk.running = is_skipped ? x.data : result;
}

void Chain::run_chunk(Chunk& chunk, std::byte* to) const {
  auto* const floats = reinterpret_cast<float*>(to);
  const bool all_bypass = knobs_.store == Store::bypass;
  Ahead ahead{.distance = knobs_.prefetch};
  if (knobs_.prefetch != 0) {
    for (const int input : prefetched_inputs_)
      ahead.streams[ahead.count++] = static_cast<const float*>(chunk.inputs[input]) + chunk.patch.at;
    if (output_ == DType::f32 && !all_bypass) ahead.streams[ahead.count++] = floats;
  }
  const bool microkernel_bypasses =
      knobs_.store != Store::cached && !groups_.empty() && groups_.back().microkernel == nullptr &&
      (reinterpret_cast<uintptr_t>(to) | chunk.patch.columns * sizeof(float)) % cache_line_bytes == 0;
  const bool ends_in_place = output_ == DType::f32 && (!all_bypass || microkernel_bypasses);
  static constexpr Ahead nothing{};
  for (const Group& group : groups_) {
    const bool is_last = &group == &groups_.back();
    float* const result = ends_in_place && is_last ? floats : chunk.scratch.back().data();
    const Ahead& own = &group == &groups_[prefetching_group_] ? ahead : nothing;
    group.microkernel == nullptr
        ? run_light(group, chunk, result, own, microkernel_bypasses && is_last ? knobs_.store : Store::cached)
        : run_single(group, chunk, result, own);
  }
  if (static_cast<const void*>(chunk.running) == to) return;
  const int64_t count = chunk.patch.rows * chunk.patch.columns;
  all_bypass ? microkernels_->copy_past_cache(chunk.running, count, floats)
             : microkernels_->narrow(output_, chunk.running, count, to);
}

Rows<const float> Chain::read(Inputs inputs, Patch patch, float* scratch) const {
  if (is_plain_) return {static_cast<const float*>(inputs[sources_.front().input]) + patch.at, patch.stride};
  const int64_t runs = patch.columns == patch.stride ? 1 : patch.rows;
  const int64_t length = runs == 1 ? patch.rows * patch.columns : patch.columns;
  for (int64_t i = 0; i < runs; ++i)
    run(inputs, nullptr, patch.at + i * patch.stride, length, scratch + i * length);
  return {scratch, patch.columns};
}

// Where it can, the chain runs in place: the kernel's arithmetic then hides the wait for Y's cache lines.
Rows<float> Chain::place(void* y, Patch patch, float* scratch) const {
  const bool is_in_place = is_plain_ || (output_ == DType::f32 && patch.columns == patch.stride);
  return is_in_place ? Rows<float>{static_cast<float*>(y) + patch.at, patch.stride}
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
