#include "schedules/ops/geometry.h"

#include <algorithm>
#include <numeric>

namespace temper::inline schedules {

bool overlaps_itself(const TensorType& view) {
  std::vector<size_t> axes(view.shape.size());
  std::iota(axes.begin(), axes.end(), 0);
  std::ranges::sort(axes, {}, [&](size_t axis) { return view.strides[axis]; });
  for (int64_t span = 1; const size_t axis : axes) {
    if (view.shape[axis] <= 1) continue;
    if (view.strides[axis] < span) return true;
    check_size({{view.shape[axis], view.strides[axis]}, view.dtype});
    span += (view.shape[axis] - 1) * view.strides[axis];
  }
  return false;
}

int64_t window_count(int64_t room, int64_t stride, int64_t padded_before, bool ceil_mode) {
  const int64_t last = (room + (ceil_mode ? stride - 1 : 0)) / stride;
  // No window starts in the trailing padding.
  return ceil_mode && last * stride >= padded_before ? last : last + 1;
}

}  // namespace temper::inline schedules
