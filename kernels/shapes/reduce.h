// Reductions over any set of axes, and running sums along one.
#pragma once

#include <vector>

#include "core/tensor/tensor.h"
#include "kernels/function.h"
#include "kernels/shapes/axis.h"

namespace temper::inline kernels {

// What a maximum or a minimum gives: the value, or its position, and then which of several equal ones.
enum class Yield : uint8_t { value, first_position, last_position };

struct ReduceShape {
  Shape input;
  std::vector<bool> reduced;  // For each axis.
  Combine combine = Combine::sum;
  bool mean = false;
  Yield yield = Yield::value;  // Only for integers. The positions of floats are a LineOp.
};

// A running sum along the middle axis.
struct ScanShape {
  AxisShape axis;
  bool exclusive = false;  // Each output leaves out the element at its own position.
  bool reverse = false;
};

}  // namespace temper::inline kernels
