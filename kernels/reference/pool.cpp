#include "kernels/reference/pool.h"

#include <algorithm>
#include <cmath>

namespace temper::reference {
namespace {

// Folds the window of one output element, an axis at a time.
struct WindowSum {
  const PoolShape& shape;
  const Input& x;
  std::array<int64_t, 3> position{};
  Expected sum;
  double max = -HUGE_VAL;
  double count = 0;
  std::vector<int64_t>* taps = nullptr;  // If it is set, it gets the offset of each element in the window.

  // There is no offset in the padding.
  void visit(size_t axis, std::optional<int64_t> offset, int64_t elements) {
    if (axis == shape.axes.size()) {
      add(offset);
      return;
    }
    const PoolAxis& along = shape.axes[axis];
    const int64_t step = along.input == 0 ? 0 : elements / along.input;
    for (int64_t tap = 0; tap < along.kernel; ++tap) {
      const int64_t at = position[axis] * along.stride + tap * along.dilation - along.pad_before;
      // ceil_mode can push a window past the padding. What lies there never counts.
      if (at >= along.input + along.pad_after) break;
      visit(axis + 1,
            offset && at >= 0 && at < along.input ? std::optional(*offset + at * step) : std::nullopt, step);
    }
  }

  void add(std::optional<int64_t> offset) {
    if (offset || shape.count_padding) ++count;
    if (!offset) return;
    if (taps != nullptr) taps->push_back(*offset);
    const double value = x[*offset];
    sum = {sum.value + value, sum.scale + std::abs(value)};
    if (value > max || std::isnan(value)) max = value;
  }
};

WindowSum window_of(const PoolShape& shape, const Input& x, int64_t index, std::vector<int64_t>* taps) {
  WindowSum window{.shape = shape, .x = x, .taps = taps};
  const int64_t channel = index % shape.channels;
  int64_t plane = index / shape.channels;
  int64_t plane_elements = shape.channels;
  for (size_t axis = shape.axes.size(); axis-- > 0;) {
    window.position[axis] = plane % shape.axes[axis].output;
    plane /= shape.axes[axis].output;
    plane_elements *= shape.axes[axis].input;
  }
  window.visit(0, plane * plane_elements + channel, plane_elements);
  return window;
}

// The index that stands for the element at that offset.
int64_t pool_index_of(const PoolShape& shape, int64_t offset) {
  const auto& [depth, height, width] = shape.axes;
  const int64_t pixels = depth.input * height.input * width.input;
  const int64_t image = offset / shape.channels / pixels * shape.channels + offset % shape.channels;
  const int64_t pixel = offset / shape.channels % pixels;
  if (shape.indices == PoolIndices::row_major) return image * pixels + pixel;
  const int64_t column = pixel % width.input;
  const int64_t row = pixel / width.input % height.input;
  return image * pixels + (column * height.input + row) * depth.input + pixel / width.input / height.input;
}

}  // namespace

Reference pool(const PoolShape& shape, const Input& x) {
  return [shape, x](int64_t index) -> Expected {
    const WindowSum window = window_of(shape, x, index, nullptr);
    if (!shape.average) return {window.max, 0};
    const Expected sum = with_rounding_growth(window.sum, window.count);
    return {sum.value / window.count, sum.scale / window.count};
  };
}

Reference pool_indices(const PoolShape& shape, const Input& x) {
  return [shape, x](int64_t index) -> Expected {
    std::vector<int64_t> taps;
    const double max = window_of(shape, x, index, &taps).max;
    const auto best =
        std::ranges::find_if(taps, [&](int64_t tap) { return x[tap] == max || std::isnan(x[tap]); });
    if (best == taps.end()) return {-1, 0};
    if (std::ranges::any_of(taps, [&](int64_t tap) { return x.may_swap(*best, tap); })) return {0, HUGE_VAL};
    return {static_cast<double>(pool_index_of(shape, *best)), 0};
  };
}

}  // namespace temper::reference
