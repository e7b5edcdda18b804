// A tensor that is read out of another through strides, with no copy.
#pragma once

#include "core/tensor/tensor.h"

namespace temper::inline kernels {

// Transpose, slice and expand: the output is a view of the input.
struct ViewShape {
  Shape output;
  Shape strides;
  int64_t offset = 0;
};

}  // namespace temper::inline kernels
