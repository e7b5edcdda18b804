#include <cmath>

#include "kernels/reference/reference.h"

namespace temper::reference {
namespace {

// Folds the window of one output element, an axis at a time.
struct WindowSum {
  const PoolShape& shape;
  std::array<int64_t, 3> position{};
  Expected sum;
  double max = -HUGE_VAL;
  double count = 0;

  // `x` is null in the padding.
  void visit(size_t axis, const float* x, int64_t elements) {
    if (axis == shape.axes.size()) {
      add(x);
      return;
    }
    const PoolAxis& along = shape.axes[axis];
    const int64_t step = along.input == 0 ? 0 : elements / along.input;
    for (int64_t tap = 0; tap < along.kernel; ++tap) {
      const int64_t at = position[axis] * along.stride + tap * along.dilation - along.pad_before;
      // ceil_mode can push a window past the padding. What lies there never counts.
      if (at >= along.input + along.pad_after) break;
      visit(axis + 1, x != nullptr && at >= 0 && at < along.input ? x + at * step : nullptr, step);
    }
  }

  void add(const float* x) {
    if (x != nullptr || shape.count_padding) ++count;
    if (x == nullptr) return;
    sum = {sum.value + *x, sum.scale + std::abs(*x)};
    if (*x > max || std::isnan(*x)) max = *x;
  }
};

}  // namespace

Reference pool(const PoolShape& shape, const float* x) {
  return [shape, x](int64_t index) -> Expected {
    WindowSum window{.shape = shape};
    const int64_t channel = index % shape.channels;
    int64_t plane = index / shape.channels;
    int64_t plane_elements = shape.channels;
    for (size_t axis = shape.axes.size(); axis-- > 0;) {
      window.position[axis] = plane % shape.axes[axis].output;
      plane /= shape.axes[axis].output;
      plane_elements *= shape.axes[axis].input;
    }
    window.visit(0, x + plane * plane_elements + channel, plane_elements);
    if (!shape.average) return {window.max, 0};
    return {window.sum.value / window.count, window.sum.scale / window.count};
  };
}

}  // namespace temper::reference
