// Rules about shapes that importers need as well as the ops.
#pragma once

#include "core/tensor/tensor.h"

namespace temper::inline schedules {

// Whether two elements of a view may lie in one place. Rejects one that spans too much memory.
bool overlaps_itself(const TensorType& view);

// How many windows there are along an axis, as ONNX has it. `room` is the padded input less a window's
// extent, and `padded_before` the input with only its leading padding.
int64_t window_count(int64_t room, int64_t stride, int64_t padded_before, bool ceil_mode);

}  // namespace temper::inline schedules
