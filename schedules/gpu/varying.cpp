#include "schedules/gpu/varying.h"

#include <algorithm>
#include <numeric>

namespace temper::inline schedules {
namespace {

// It leaves the same remainder whatever the size is. So the two calls have only those factors in common that
// all calls have, and even a size that is rounded up differs between them.
int64_t other_size(int64_t size) { return round_up(size, gpu::Size::largest_factor) + 1; }

bool has_axis_bit(uint32_t axes, size_t axis) { return (axes >> axis & 1) != 0; }

// A view's strides are taken to stay multiples of its rows, as far as they are now and the rows don't vary.
void vary_strides(TensorType& type, uint32_t axes) {
  int64_t unit = 0;
  for (size_t axis = 0; axis < type.strides.size(); ++axis) {
    if (type.shape[axis] < 2) continue;
    const int64_t row = has_axis_bit(axes, axis) ? 1 : type.shape[axis];
    unit = std::gcd(unit, type.strides[axis] == 1 ? row : type.strides[axis]);
  }
  for (size_t axis = 0; axis < type.strides.size() && unit > 0; ++axis) {
    int64_t& stride = type.strides[axis];
    if (has_axis_bit(axes, axis) && stride > 1) stride = unit * other_size(stride / unit);
  }
}

void vary_type(TensorType& type, uint32_t axes) {
  vary_strides(type, axes);
  for (size_t axis = 0; axis < type.shape.size(); ++axis) {
    if (has_axis_bit(axes, axis) && type.shape[axis] > 1) type.shape[axis] = other_size(type.shape[axis]);
  }
}

// A slice may start anywhere along an axis that varies. Along another, any start but 0 may move too, as the
// one into a table of positions does. Within a row, it is taken to keep its alignment.
void move_slice(Stage& stage) {
  const size_t rank = stage.inputs[0].shape.size();
  const Integers given_starts = stage.attributes.integers("starts");
  const Integers given_axes = stage.attributes.integers("axes");
  const Integers given_steps = stage.attributes.integers("steps");
  Integers starts(rank);
  Integers steps(rank, 1);
  for (size_t i = 0; i < given_starts.size(); ++i) {
    const size_t axis = given_axes.empty() ? i : given_axes[i];
    starts[axis] = given_starts[i];
    if (!given_steps.empty()) steps[axis] = given_steps[i];
  }
  Integers ends(rank);
  for (size_t axis = 0; axis < rank; ++axis) {
    const bool varies = has_axis_bit(stage.varying_axes.front() | stage.varying_axes.back(), axis) ||
                        (starts[axis] != 0 && axis + 1 < rank);
    const bool goes_back = steps[axis] < 0;
    // It is odd, as a size is, and leaves room for a second element, without which there would be no step.
    const int64_t early = goes_back ? -steps[axis] | 1 : 1;
    if (varies) starts[axis] = starts[axis] == early ? early + 2 : early;
    if (!varies && !goes_back) starts[axis] = 0;
    ends[axis] = goes_back ? INT64_MIN / 2 : INT64_MAX / 2;
  }
  stage.attributes.set_all({{"starts", starts}, {"ends", ends}, {"axes", Integers{}}, {"steps", steps}});
}

}  // namespace

std::optional<Stage> other_call(const Stage& stage) {
  if (stage.varying_axes.empty()) return std::nullopt;
  Stage other = stage;
  other.varying_axes.resize(stage.inputs.size() + stage.outputs.size());
  auto axes = other.varying_axes.begin();
  for (TensorType& input : other.inputs) vary_type(input, *axes++);
  for (TensorType& output : other.outputs) vary_type(output, *axes++);
  // These two views take their sizes from attributes.
  if (stage.op->name == "slice") move_slice(other);
  if (stage.op->name == "expand") {
    Shape shape = other.output().shape;
    const Shape& x = other.inputs[0].shape;
    std::transform(x.rbegin(), x.rend(), shape.rbegin(), shape.rbegin(),
                   [](int64_t own, int64_t repeated) { return own == 1 ? repeated : own; });
    other.attributes.set("shape", shape);
  }
  return other;
}

std::optional<Workload> other_call(const Workload& workload) {
  const auto is_fixed = [](const Stage& stage) { return stage.varying_axes.empty(); };
  if (std::ranges::all_of(workload.stages, is_fixed)) return std::nullopt;
  Workload other;
  other.stages.reserve(workload.stages.size());
  for (const Stage& stage : workload.stages) other.stages.push_back(other_call(stage).value_or(stage));
  return other;
}

}  // namespace temper::inline schedules
