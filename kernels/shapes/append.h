// An append to a cache: some rows of each of its matrices are replaced, from a position that is data.
#pragma once

#include "core/tensor/tensor.h"

namespace temper::inline kernels {

// A position that is out of range is an error, but no kernel writes outside the cache because of one.
struct AppendShape {
  Shape matrices;                // The axes before the rows. The first is the batch.
  Shape new_strides;             // Along those axes, and then from one new row to the next.
  int64_t capacity = 0;          // The rows of one of the cache's matrices.
  int64_t rows = 0;              // The new ones.
  int64_t size = 0;              // Of a row.
  bool shares_position = false;  // One position serves the whole batch.
  bool circular = false;         // Rows wrap around the end.
  bool has_end = false;          // A fourth input says up to which row zeros follow the new ones.
};

// The greatest position that is in range. The least is 0.
inline int64_t greatest_position(int64_t capacity, int64_t rows, bool circular) {
  return circular ? INT64_MAX : capacity - rows;
}

}  // namespace temper::inline kernels
