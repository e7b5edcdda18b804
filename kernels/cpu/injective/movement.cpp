#include "kernels/cpu/injective/movement.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <numeric>

#include "kernels/cpu/chain/strided_copy.h"
#include "kernels/cpu/injective/pad.h"

namespace temper::cpu {
namespace {

// From this many floats on, memcpy is worth its call.
constexpr int64_t long_row = 512;

// Joins the axes that are one axis in the input too, and leaves at least two.
ViewShape with_merged_axes(const ViewShape& view) {
  ViewShape result{{1, 1}, {1, 1}, view.offset};
  for (size_t axis = 0; axis < view.output.size(); ++axis) {
    if (view.output[axis] == 1) continue;
    if (result.output.back() != 1 && result.strides.back() != view.strides[axis] * view.output[axis]) {
      result.output.push_back(1);
      result.strides.emplace_back();
    }
    result.output.back() *= view.output[axis];
    result.strides.back() = view.strides[axis];
  }
  return result;
}

// Each gives the longest run that starts at output element `at` and has no more than `most` elements.

Run run_at(const ViewShape& view, Inputs /*inputs*/, int64_t at, int64_t most) {
  const size_t row_axis = view.output.size() - 2;
  const int64_t width = view.output.back();
  const int64_t columns = std::min(width - at % width, most);
  const int64_t rows_left = view.output[row_axis] - at / width % view.output[row_axis];
  return {.columns = columns,
          .offset = view.offset + offset_of(at, view.output, view.strides),
          .column_stride = view.strides.back(),
          .rows = columns == width ? std::min(rows_left, most / width) : 1,
          .row_stride = view.strides[row_axis]};
}

// Calls body(const Index*).
template <class Body>
auto with_indices(const GatherShape& gather, const void* indices, const Body& body) {
  if (gather.index_dtype == DType::u8) return body(static_cast<const uint8_t*>(indices));
  if (gather.index_dtype == DType::i8) return body(static_cast<const int8_t*>(indices));
  return gather.index_dtype == DType::i32 ? body(static_cast<const int32_t*>(indices))
                                          : body(static_cast<const int64_t*>(indices));
}

// Executors refuse an index that is out of range. It is clamped as well, so that no data, even if it changes
// during the call, can make this read outside the input.
template <class Index>
int64_t offset_of_tuple(std::span<const IndexedAxis> axes, const Index* tuple) {
  int64_t offset = 0;
  for (const auto [length, stride] : axes) {
    const int64_t index = *tuple++;  // NOLINT(bugprone-signed-char-misuse): an i8 index is a number.
    offset += stride * std::clamp<int64_t>(index < 0 ? index + length : index, 0, length - 1);
  }
  return offset;
}

// Whether the indices are bytes, and each of their values names one element.
bool is_byte_table(const GatherShape& gather) {
  return size_of(gather.index_dtype) == 1 && gather.indexed.front().length == 256 &&
         gather.indexed.front().stride == 1 && product(gather.output) == gather.tuples;
}

// Whether neighbouring outputs have tuples of their own, and so don't lie evenly spaced in the input.
bool picks_singly(const GatherShape& gather) { return gather.tuple_strides.back() != 0; }

// If it picks singly, the run leaves out what the indices add, and is for `pick_run`.
Run run_at(const GatherShape& gather, Inputs inputs, int64_t at, int64_t most) {
  Run run{.columns = std::min(gather.output.back() - at % gather.output.back(), most),
          .offset = offset_of(at, gather.output, gather.strides),
          .column_stride = gather.strides.back()};
  if (picks_singly(gather)) return run;
  run.offset += with_indices(gather, inputs[1], [&](const auto* indices) {
    return offset_of_tuple(gather.indexed, indices + offset_of(at, gather.output, gather.tuple_strides));
  });
  return run;
}

template <int64_t Size>
void pick_elements(const GatherShape& gather, const Run& run, Inputs inputs, int64_t at, std::byte* to) {
  const std::byte* const from = static_cast<const std::byte*>(inputs[0]) + run.offset * Size;
  with_indices(gather, inputs[1], [&](const auto* indices) {
    const auto* const first = indices + offset_of(at, gather.output, gather.tuple_strides);
    const auto pick_all = [=, step = gather.tuple_strides.back()](std::span<const IndexedAxis> axes) {
      for (int64_t i = 0; i < run.columns; ++i)
        std::memcpy(to + i * Size,
                    from + (i * run.column_stride + offset_of_tuple(axes, first + i * step)) * Size, Size);
    };
    // A local copy of the usual single axis stays in registers.
    gather.indexed.size() == 1 ? pick_all(std::array{gather.indexed.front()}) : pick_all(gather.indexed);
  });
}

void pick_run(const GatherShape& gather, const Run& run, Inputs inputs, int64_t at, int64_t size,
              std::byte* to) {
  if (size <= 2) return (size == 1 ? pick_elements<1> : pick_elements<2>)(gather, run, inputs, at, to);
  (size == 4 ? pick_elements<4> : pick_elements<8>)(gather, run, inputs, at, to);
}

Run run_at(const ConcatShape& concat, Inputs /*inputs*/, int64_t at, int64_t most) {
  const int64_t width = std::accumulate(concat.widths.begin(), concat.widths.end(), int64_t{0});
  int64_t column = at % width;
  size_t input = 0;
  while (column >= concat.widths[input]) column -= concat.widths[input++];
  return {.columns = std::min(concat.widths[input] - column, most),
          .offset = at / width * concat.widths[input] + column,
          .input = input};
}

// It is for `copy_padded`.
Run run_at(const PadShape& /*pad*/, Inputs /*inputs*/, int64_t /*at*/, int64_t most) {
  return {.columns = most, .offset = 0};
}

// Each copies as many elements as it can from number `at` on, up to `most`, and gives their count.

int64_t copy_blocks(const ViewShape& view, const Tensors& tensors, int64_t at, int64_t most,
                    const InjectiveMicrokernels& copies) {
  Run run = run_at(view, tensors.inputs, at, most);
  const int64_t count = run.rows * run.columns;
  // Small matrices follow each other along the axis before theirs, as in a channel shuffle.
  const size_t rank = view.output.size();
  const bool repeats = rank > 2 && count == view.output[rank - 2] * view.output.back();
  const int64_t blocks =
      repeats ? std::min(view.output[rank - 3] - at / count % view.output[rank - 3], most / count) : 1;
  for (int64_t block = 0; block < blocks; ++block, run.offset += repeats ? view.strides[rank - 3] : 0) {
    const float* const from = static_cast<const float*>(tensors.inputs[0]) + run.offset;
    float* const to = static_cast<float*>(tensors.y) + at + block * count;
    if (run.column_stride == 1 && run.columns < long_row) {
      copies.copy({from, run.row_stride, to, run.columns, run.rows, run.columns});
    } else if (run.column_stride != 1 && run.row_stride == 1 && run.rows > 1) {
      copies.transpose({from, run.column_stride, to, run.columns, run.columns, run.rows});
    } else {
      copy_run(run, tensors.inputs[0], float_bytes, reinterpret_cast<std::byte*>(to));
    }
  }
  return blocks * count;
}

// Short rows go a few at a time, an input after another, while that part of the output is in L1.
int64_t copy_blocks(const ConcatShape& concat, const Tensors& tensors, int64_t at, int64_t most,
                    const InjectiveMicrokernels& copies) {
  const int64_t width = std::accumulate(concat.widths.begin(), concat.widths.end(), int64_t{0});
  const int64_t rows = at % width == 0 ? std::min(most, staged_floats) / width : 0;
  float* to = static_cast<float*>(tensors.y) + at;
  if (rows == 0) {
    const Run run = run_at(concat, tensors.inputs, at, most);
    copy_run(run, tensors.inputs[run.input], float_bytes, reinterpret_cast<std::byte*>(to));
    return run.columns;
  }
  for (size_t input = 0; input < concat.widths.size(); to += concat.widths[input++]) {
    const int64_t own = concat.widths[input];
    if (own > 0)
      copies.copy(
          {static_cast<const float*>(tensors.inputs[input]) + at / width * own, own, to, width, rows, own});
  }
  return rows * width;
}

// How many elements are copied before the fused ops run on them. A transpose needs enough rows to use whole
// cache lines of its input.
int64_t piece_length(const MovementShape& shape) {
  const auto* const view = std::get_if<ViewShape>(&shape);
  const auto* const concat = std::get_if<ConcatShape>(&shape);
  const int64_t width = view != nullptr
                            ? view->output.back()
                            : std::accumulate(concat->widths.begin(), concat->widths.end(), int64_t{0});
  const bool transposes = view != nullptr && view->strides.back() != 1 && view->strides.end()[-2] == 1;
  const int64_t rows = transposes ? std::min(cache_line_bytes / float_bytes, view->output.end()[-2]) : 1;
  return rows == 1 && width > staged_floats
             ? staged_floats
             : rows * width * std::max<int64_t>(staged_floats / (rows * width), 1);
}

}  // namespace

void gathered_offsets(const GatherShape& gather, const void* indices, int64_t at,
                      std::span<int64_t> offsets) {
  const int64_t start = offset_of(at, gather.output, gather.strides);
  const int64_t stride = gather.strides.back();
  const int64_t step = gather.tuple_strides.back();
  with_indices(gather, indices, [&](const auto* given) {
    const auto* const first = given + offset_of(at, gather.output, gather.tuple_strides);
    const int64_t shared = offset_of_tuple(gather.indexed, first);
    for (int64_t i = 0; i < std::ssize(offsets); ++i)
      offsets[i] =
          start + i * stride + (step == 0 ? shared : offset_of_tuple(gather.indexed, first + i * step));
  });
}

std::optional<int64_t> first_bad_index(const GatherShape& gather, const void* indices) {
  if (is_byte_table(gather)) return std::nullopt;
  const int64_t width = std::ssize(gather.indexed);
  return with_indices(gather, indices, [&](const auto* given) -> std::optional<int64_t> {
    std::optional<int64_t> first;
    for (int64_t part = 0; part < width; ++part) {
      const int64_t length = gather.indexed[part].length;
      for (int64_t i = part, end = first.value_or(gather.tuples * width); i < end; i += width) {
        if (given[i] >= -length && given[i] < length) continue;
        first = i;
        break;
      }
    }
    return first;
  });
}

Movement::Movement(MovementShape shape, const Program& after, Sharing sharing,
                   const Microkernels& microkernels)
    : shape_(std::move(shape)),
      program_(after),
      after_(after, microkernels),
      sharing_(sharing),
      microkernels_(&microkernels) {
  if (auto* view = std::get_if<ViewShape>(&shape_)) *view = with_merged_axes(*view);
  const auto* const concat = std::get_if<ConcatShape>(&shape_);
  const auto* const gather = std::get_if<GatherShape>(&shape_);
  if (gather != nullptr && is_byte_table(*gather) && after.steps.empty() && size_of(after.output) == 1 &&
      after.inputs[0].dtype == after.output)
    byte_table_ = microkernels.if_any<InjectiveMicrokernels>();
  const auto moved = std::span(after.inputs).first(concat != nullptr ? concat->widths.size() : 1);
  if ((concat != nullptr || std::holds_alternative<ViewShape>(shape_)) &&
      (after.steps.empty() ? size_of(after.output) == float_bytes : after.output == DType::f32) &&
      std::ranges::all_of(moved, [&](const TensorType& input) { return input.dtype == after.output; }))
    block_copies_ = microkernels.if_any<InjectiveMicrokernels>();
}

bool Movement::accepts_indices(const void* indices) const {
  return !first_bad_index(std::get<GatherShape>(shape_), indices);
}

void Movement::operator()(const Tensors& tensors) const {
  parallel_for(sharing_, product(program_.shape),
               [&](Range range) { write_elements(tensors, range.begin, range.end); });
}

void Movement::write_elements(const Tensors& tensors, int64_t begin, int64_t end) const {
  if (byte_table_ != nullptr) {
    return byte_table_->look_up(static_cast<const uint8_t*>(tensors.inputs[0]),
                                static_cast<const uint8_t*>(tensors.inputs[1]) + begin, end - begin,
                                static_cast<uint8_t*>(tensors.y) + begin);
  }
  if (begin < end)
    block_copies_ != nullptr ? write_blocks(tensors, begin, end) : write_runs(tensors, begin, end);
}

// The fused ops run on each piece in place.
void Movement::write_blocks(const Tensors& tensors, int64_t begin, int64_t end) const {
  const auto* const view = std::get_if<ViewShape>(&shape_);
  const int64_t piece = program_.steps.empty() ? end : piece_length(shape_);
  for (int64_t first = begin, at = begin; at < end; first = at) {
    for (const int64_t stop = std::min(end, (at / piece + 1) * piece); at < stop;) {
      at += view != nullptr
                ? copy_blocks(*view, tensors, at, stop - at, *block_copies_)
                : copy_blocks(std::get<ConcatShape>(shape_), tensors, at, stop - at, *block_copies_);
    }
    float* const y = static_cast<float*>(tensors.y) + first;
    if (!program_.steps.empty()) after_.run(tensors.inputs, y, first, at - first, y);
  }
}

void Movement::write_runs(const Tensors& tensors, int64_t begin, int64_t end) const {
  const int64_t output_size = size_of(program_.output);
  std::array<int64_t, staged_floats> stored;
  std::array<float, staged_floats> widened;
  const auto find_run = [&](int64_t at, int64_t most) {
    return std::visit([&](const auto& kind) { return run_at(kind, tensors.inputs, at, most); }, shape_);
  };
  const auto copy = [&](const Run& run, int64_t at, int64_t size, std::byte* to) {
    if (const auto* const pad = std::get_if<PadShape>(&shape_))
      return copy_padded(*pad, tensors.inputs[0], program_.inputs[0].dtype, at, run.columns, to);
    const auto* const gather = std::get_if<GatherShape>(&shape_);
    if (gather == nullptr || !picks_singly(*gather))
      return copy_run(run, tensors.inputs[run.input], size, to);
    pick_run(*gather, run, tensors.inputs, at, size, to);
  };
  for (int64_t at = begin; at < end;) {
    Run run = find_run(at, end - at);
    const DType dtype = program_.inputs[run.input].dtype;
    std::byte* const to = static_cast<std::byte*>(tensors.y) + at * output_size;
    if (program_.steps.empty() && dtype == program_.output) {
      copy(run, at, output_size, to);
      at += run.rows * run.columns;
      continue;
    }
    // Short runs go through the program together.
    const int64_t most = std::min(end - at, staged_floats);
    const int64_t size = size_of(dtype);
    auto* const staged = dtype == DType::f32 ? reinterpret_cast<std::byte*>(widened.data())
                                             : reinterpret_cast<std::byte*>(stored.data());
    int64_t count = 0;
    for (; count < most; count += run.rows * run.columns) {
      run = find_run(at + count, most - count);
      if (program_.inputs[run.input].dtype != dtype) break;
      copy(run, at + count, size, staged + count * size);
    }
    if (dtype != DType::f32) microkernels_->chain->widen(dtype, staged, count, widened.data());
    after_.run(tensors.inputs, widened.data(), at, count, to);
    at += count;
  }
}

}  // namespace temper::cpu
