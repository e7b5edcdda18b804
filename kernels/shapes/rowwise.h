// The row-wise ops, which need a whole line of elements at a time. A line runs along one axis, so it is a row
// if that is the last axis, and otherwise a column.
#pragma once

#include "kernels/shapes/axis.h"

namespace temper::inline kernels {

enum class LineOp : uint8_t { softmax, log_softmax, layer_norm, rms_norm, lrn, arg_max, arg_min, binarize };

struct LineShape {
  AxisShape axis;
  LineOp op = LineOp::softmax;
  double epsilon = 0;  // Added to the mean square; lrn calls it the bias.
  int64_t window = 0;  // These three are lrn's.
  double alpha = 0;
  double beta = 0;
  bool last_of_equals = false;
};

}  // namespace temper::inline kernels
