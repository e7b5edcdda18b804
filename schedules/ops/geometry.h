// The parts of shape rules that several ops share: axes, matrix products and sliding windows, as ONNX defines
// them. The schemas are written with these, and so are the shapes of the ops that temper only imports.
#pragma once

#include "core/option.h"
#include "core/tensor/tensor.h"
#include "kernels/shapes/pool.h"
#include "schedules/ops/schema.h"

namespace temper::inline schedules {

// Some of a tensor's axes, outermost first.
using AxisOrder = Integers;

AxisOrder plain_order(size_t rank);          // 0, 1, 2, ...
AxisOrder channels_last_order(size_t rank);  // That takes an image from NCHW to NHWC.

// For each axis of a transpose's output, the axis of its input.
AxisOrder permutation_of(const Stage& transpose);

// Counts a negative axis from the end, and rejects one that `x` doesn't have.
int64_t normalised_axis(std::string_view attribute, int64_t axis, const TensorType& x);

// The same for the attribute `axes`, which may not name an axis twice.
Integers normalised_axes(const Integers& axes, const TensorType& x);

// Whether two elements of a view may lie in one place. Rejects one that spans too much memory.
bool overlaps_itself(const TensorType& view);

// NumPy's matmul: [..., M, K] by [..., K, N], where the batches broadcast and a vector is one row or column.
// Nothing if the shapes don't go together.
std::optional<Shape> product_shape(const Shape& left, const Shape& right);

// kernel_shape, strides, dilations, pads, auto_pad and ceil_mode, as pools and convolutions take them.
std::vector<Option> window_attributes();

// The window on each spatial axis of `x`, as those attributes give it, with no output size yet.
std::vector<PoolAxis> windows_on(const TensorType& x, const Values& attributes);

// Gives the window the pads that auto_pad asks for, in place of any others, and its output size. Rejects one
// that doesn't fit.
PoolAxis slide_window(PoolAxis window, const Values& attributes);

// From its first element to its last, with the gaps of a dilation.
inline int64_t window_extent(const PoolAxis& window) { return (window.kernel - 1) * window.dilation + 1; }

// How many positions it takes in the padded input.
int64_t window_count(const PoolAxis& window, bool ceil_mode);

}  // namespace temper::inline schedules
