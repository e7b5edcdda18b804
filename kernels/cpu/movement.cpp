#include "kernels/cpu/movement.h"

#include <algorithm>
#include <array>
#include <numeric>

#include "kernels/cpu/strided_copy.h"

namespace temper::cpu {
namespace {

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

// An index that is out of range is clamped, so that no data can make this read outside the input.
Run run_at(const GatherShape& gather, Inputs inputs, int64_t at, int64_t most) {
  const AxisShape& axis = gather.axis;
  const int64_t row = at / axis.inner;
  const int64_t index = gather.index_dtype == DType::i32
                            ? static_cast<const int32_t*>(inputs[1])[row % gather.indices]
                            : static_cast<const int64_t*>(inputs[1])[row % gather.indices];
  const int64_t position = std::clamp<int64_t>(index < 0 ? index + axis.length : index, 0, axis.length - 1);
  return {.columns = std::min(axis.inner - at % axis.inner, most),
          .offset = (row / gather.indices * axis.length + position) * axis.inner + at % axis.inner};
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

}  // namespace

Movement::Movement(MovementShape shape, const Program& after, Sharing sharing, const Leaves& leaves)
    : shape_(std::move(shape)), program_(after), after_(after, leaves), sharing_(sharing), leaves_(&leaves) {
  if (auto* view = std::get_if<ViewShape>(&shape_)) *view = with_merged_axes(*view);
}

void Movement::operator()(const Tensors& tensors) const {
  const int64_t output_size = size_of(program_.output);
  parallel_for(sharing_, product(program_.shape), [&](Range range) {
    std::array<int64_t, staged_floats> stored;
    std::array<float, staged_floats> widened;
    const auto find_run = [&](int64_t at, int64_t most) {
      return std::visit([&](const auto& kind) { return run_at(kind, tensors.inputs, at, most); }, shape_);
    };
    for (int64_t at = range.begin; at < range.end;) {
      Run run = find_run(at, range.end - at);
      const DType dtype = program_.inputs[run.input].dtype;
      std::byte* const to = static_cast<std::byte*>(tensors.y) + at * output_size;
      if (program_.steps.empty() && dtype == program_.output) {
        copy_run(run, tensors.inputs[run.input], output_size, to);
      } else {
        run = find_run(at, std::min(range.end - at, staged_floats));
        copy_run(run, tensors.inputs[run.input], size_of(dtype), reinterpret_cast<std::byte*>(stored.data()));
        leaves_->convert.widen(dtype, stored.data(), run.rows * run.columns, widened.data());
        after_.run(tensors.inputs, widened.data(), at, run.rows * run.columns, to);
      }
      at += run.rows * run.columns;
    }
  });
}

}  // namespace temper::cpu
