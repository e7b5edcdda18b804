// The ops that put the elements of a line in order.
#pragma once

#include "kernels/shapes/axis.h"

namespace temper::inline kernels {

// The `k` largest or smallest elements of each line, the best first, and their positions. Of equal elements
// the earlier is better, and a NaN is larger than any number.
struct TopKShape {
  AxisShape axis;
  int64_t k = 0;
  bool largest = true;
};

}  // namespace temper::inline kernels
