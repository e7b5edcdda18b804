// Sums and means over any set of axes.
//
// Neighbouring reduced axes are one axis in memory, so the work is a few passes that each sum the middle of
// [outer, length, inner]; most reductions are a single pass. Where that leaves threads idle, the length is
// cut into parts, and one more pass adds up the parts. The order of additions is fixed by the knobs alone.
#pragma once

#include "core/memory.h"
#include "kernels/cpu/leaves.h"
#include "kernels/cpu/parallel.h"
#include "kernels/shapes.h"

namespace temper::cpu {

struct ReduceKnobs {
  int64_t rows;  // Rows that are summed side by side, or, for an outer axis, into one partial sum.
  int64_t unroll;
  Sharing sharing;
};

// The passes that `shape` needs on one thread. There is always at least one.
std::vector<AxisShape> reduce_passes(const ReduceShape& shape);

class Reduce {
 public:
  Reduce(const ReduceShape& shape, const ReduceKnobs& knobs, const Leaves& leaves);

  int64_t workspace_bytes() const { return workspace_floats_ * float_bytes; }
  void operator()(const float* x, float* y, void* workspace) const;

 private:
  // Writes [parts, outer, inner].
  struct Pass {
    AxisShape shape;
    int64_t parts = 1;
    Sharing sharing;
    int64_t workspace_offset = 0;
  };

  void run(const Pass& pass, const float* x, float* y, double divisor) const;

  ReduceKnobs knobs_;
  const Leaves* leaves_;
  std::vector<Pass> passes_;
  double divisor_ = 1;
  int64_t workspace_floats_ = 0;
};

}  // namespace temper::cpu
