// append: a copy of the cache, and then of the new rows over it. If y is the cache itself, only the new rows
// are written, and nothing of the cache is read.
#pragma once

#include "kernels/cpu/tensors.h"
#include "kernels/shapes/append.h"

namespace temper::cpu {

// Floats differ only in a chain, whose passes hand each other f32.
struct AppendDTypes {
  DType cache;
  DType added;
  DType positions;
  DType y;
};

class Append {
 public:
  Append(AppendShape shape, AppendDTypes dtypes, Sharing sharing, const Microkernels& microkernels);

  static int64_t workspace_bytes() { return 0; }
  void operator()(const Tensors& tensors) const;

  // Whether the positions are all in range.
  bool accepts_indices(const void* positions) const;

 private:
  int64_t position_of(const void* positions, int64_t entry) const;
  void copy(DType dtype, const void* from, int64_t from_at, void* y, int64_t y_at, int64_t count) const;
  void write_rows(const Tensors& tensors, int64_t matrix) const;

  AppendShape shape_;
  AppendDTypes dtypes_;
  int64_t element_bytes_;  // Of y.
  int64_t matrices_;
  int64_t matrices_an_entry_;
  Sharing sharing_;
  Sharing row_sharing_;
  const ChainMicrokernels* conversions_;
};

}  // namespace temper::cpu
