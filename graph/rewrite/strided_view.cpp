#include "graph/rewrite/strided_view.h"

#include <algorithm>

#include "schedules/ops/geometry.h"

namespace temper::graph {

StridedView::StridedView(const StridedRuns& runs, int64_t offset) : offset_(offset) {
  for (const StridedRun& run : runs) {
    if (run.size == 1) continue;
    if (runs_.empty() || runs_.back().stride != run.size * run.stride) runs_.push_back({1, 0});
    runs_.back() = {runs_.back().size * run.size, run.stride};
  }
}

std::optional<std::vector<StridedRuns>> StridedView::runs_by_axis(const Shape& shape) const {
  StridedRuns rest = runs_;
  std::vector<StridedRuns> axes(shape.size());
  for (size_t axis = shape.size(); axis-- > 0;) {
    for (int64_t left = shape[axis]; left > 1;) {
      StridedRun& last = rest.back();
      const int64_t taken = std::min(left, last.size);
      if (left % taken != 0 || last.size % taken != 0) return std::nullopt;
      axes[axis].insert(axes[axis].begin(), {taken, last.stride});
      left /= taken;
      last = {last.size / taken, last.stride * taken};
      if (last.size == 1) rest.pop_back();
    }
  }
  return axes;
}

std::optional<Shape> StridedView::strides_as(const Shape& shape) const {
  const auto axes = runs_by_axis(shape);
  if (!axes || std::ranges::any_of(*axes, [](const StridedRuns& own) { return own.size() > 1; }))
    return std::nullopt;
  Shape strides(shape.size());
  int64_t next = 1;  // For an axis of size 1.
  for (size_t axis = shape.size(); axis-- > 0;) {
    strides[axis] = (*axes)[axis].empty() ? next : (*axes)[axis].front().stride;
    next = strides[axis] * shape[axis];
  }
  return strides;
}

std::optional<StridedView> StridedView::moved_by(const Stage& stage) const {
  const Shape& shape = stage.inputs[0].shape;
  StridedRuns runs;
  if (stage.op->name == "transpose") {
    // An axis of several runs moves as a whole. PyTorch joins the batch with the heads before it transposes
    // keys.
    const auto axes = runs_by_axis(shape);
    if (!axes) return std::nullopt;
    for (const int64_t axis : permutation_of(stage))
      std::ranges::copy((*axes)[axis], std::back_inserter(runs));
    return StridedView(runs, offset_);
  }
  const std::optional<Shape> strides = strides_as(shape);
  if (!strides) return std::nullopt;
  const ViewShape moved = stage.op->view(stage, *strides);
  runs.resize(moved.output.size());
  for (size_t axis = 0; axis < runs.size(); ++axis) runs[axis] = {moved.output[axis], moved.strides[axis]};
  return StridedView(runs, offset_ + moved.offset);
}

std::optional<StridedView> StridedView::at(const Shape& shape, size_t axis, int64_t position) const {
  const std::optional<Shape> strides = strides_as(shape);
  if (!strides) return std::nullopt;
  StridedRuns runs(shape.size());
  for (size_t i = 0; i < runs.size(); ++i) runs[i] = {i == axis ? 1 : shape[i], (*strides)[i]};
  return StridedView(runs, offset_ + position * (*strides)[axis]);
}

std::optional<Shape> reshaped_operand(const Shape& operand, const Shape& from, const Shape& to) {
  if (from == to) return operand;
  const Shape strides = broadcast_strides(operand, from);
  // Runs of neighbouring axes that are all repeated or all not, the innermost last.
  std::vector<std::pair<int64_t, bool>> runs;
  for (size_t axis = 0; axis < from.size(); ++axis) {
    if (from[axis] == 1) continue;
    if (runs.empty() || runs.back().second != (strides[axis] == 0)) runs.emplace_back(1, strides[axis] == 0);
    runs.back().first *= from[axis];
  }
  Shape shape(to.size(), 1);
  for (size_t axis = to.size(); axis-- > 0;) {
    if (to[axis] == 1) continue;
    auto& [rest, is_repeated] = runs.back();
    if (rest % to[axis] != 0) return std::nullopt;
    if (!is_repeated) shape[axis] = to[axis];
    rest /= to[axis];
    if (rest == 1) runs.pop_back();
  }
  shape.erase(shape.begin(), std::ranges::find_if(shape, [](int64_t size) { return size != 1; }));
  return shape;
}

Shape with_rank(Shape shape, size_t rank) {
  if (shape.size() < rank) shape.insert(shape.begin(), rank - shape.size(), 1);
  return shape;
}

}  // namespace temper::graph
