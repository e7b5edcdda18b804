// How a kernel sees a tensor that it works on along one axis.
//
// The other headers here describe one op family each: the sizes and strides of its problem, in elements, with
// the attributes already applied. The reference and the kernels of every back end all start from that
// description.
#pragma once

#include <cstdint>

namespace temper::inline kernels {

// A contiguous tensor seen as [outer, length, inner], to be worked on along the middle axis.
struct AxisShape {
  int64_t outer = 1;
  int64_t length = 1;
  int64_t inner = 1;
};

}  // namespace temper::inline kernels
