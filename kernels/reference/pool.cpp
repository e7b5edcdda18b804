#include "kernels/reference/pool.h"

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
    const double value = x[*offset];
    sum = {sum.value + value, sum.scale + std::abs(value)};
    if (value > max || std::isnan(value)) max = value;
  }
};

}  // namespace

Reference pool(const PoolShape& shape, const Input& x) {
  return [shape, x](int64_t index) -> Expected {
    WindowSum window{.shape = shape, .x = x};
    const int64_t channel = index % shape.channels;
    int64_t plane = index / shape.channels;
    int64_t plane_elements = shape.channels;
    for (size_t axis = shape.axes.size(); axis-- > 0;) {
      window.position[axis] = plane % shape.axes[axis].output;
      plane /= shape.axes[axis].output;
      plane_elements *= shape.axes[axis].input;
    }
    window.visit(0, plane * plane_elements + channel, plane_elements);
    if (!shape.average) return {window.max, 0};
    const Expected sum = with_rounding_growth(window.sum, window.count);
    return {sum.value / window.count, sum.scale / window.count};
  };
}

}  // namespace temper::reference
