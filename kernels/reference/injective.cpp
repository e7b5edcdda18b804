#include "kernels/reference/injective.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace temper::reference {
namespace {

double element(const ViewShape& view, std::span<const Input> inputs, int64_t index) {
  return inputs[0][view.offset + offset_of(index, view.output, view.strides)];
}

// A negative index counts from the end. One that is out of range is its caller's error, and is clamped.
double element(const GatherShape& gather, std::span<const Input> inputs, int64_t index) {
  int64_t offset = offset_of(index, gather.output, gather.strides);
  int64_t next = offset_of(index, gather.output, gather.tuple_strides);
  for (const IndexedAxis& axis : gather.indexed) {
    const auto length = static_cast<double>(axis.length);
    const double given = inputs[1][next++];
    if (std::isnan(given)) return given;
    offset +=
        axis.stride * static_cast<int64_t>(std::clamp(given < 0 ? given + length : given, 0.0, length - 1));
  }
  return inputs[0][offset];
}

// Whether an earlier op's error could have changed one of the element's indices.
bool has_unsure_index(const GatherShape& gather, const Input& indices, int64_t index) {
  const int64_t first = offset_of(index, gather.output, gather.tuple_strides);
  for (int64_t i = 0; i < std::ssize(gather.indexed); ++i) {
    if (indices.error(first + i) > 0) return true;
  }
  return false;
}

double element(const ConcatShape& concat, std::span<const Input> inputs, int64_t index) {
  const int64_t width = std::accumulate(concat.widths.begin(), concat.widths.end(), int64_t{0});
  int64_t column = index % width;
  size_t input = 0;
  for (; column >= concat.widths[input]; ++input) column -= concat.widths[input];
  return inputs[input][index / width * concat.widths[input] + column];
}

}  // namespace

Reference movement(const MovementShape& shape, std::span<const Input> inputs) {
  return [shape, held = std::vector(inputs.begin(), inputs.end())](int64_t index) {
    const auto* gather = std::get_if<GatherShape>(&shape);
    const bool is_unsure = gather != nullptr && has_unsure_index(*gather, held[1], index);
    return Expected{std::visit([&](const auto& kind) { return element(kind, held, index); }, shape),
                    is_unsure ? HUGE_VAL : 0};
  };
}

Reference resize(const ResizeShape& shape, const Input& x) {
  return [shape, x](int64_t index) {
    const ResizeTap& column = shape.columns[index % std::ssize(shape.columns)];
    const int64_t all_rows = index / std::ssize(shape.columns);
    const ResizeTap& row = shape.rows[all_rows % std::ssize(shape.rows)];
    const int64_t plane = all_rows / std::ssize(shape.rows);
    Expected sum;
    for (const auto& [r, row_weight] :
         {std::pair(row.first, 1 - row.weight), std::pair(row.second, row.weight)}) {
      for (const auto& [c, weight] :
           {std::pair(column.first, 1 - column.weight), std::pair(column.second, column.weight)}) {
        if (row_weight * weight == 0) continue;
        const double value = x[(plane * shape.height + r) * shape.width + c];
        sum = {sum.value + row_weight * weight * value, sum.scale + std::abs(value)};
      }
    }
    return sum;
  };
}

}  // namespace temper::reference
