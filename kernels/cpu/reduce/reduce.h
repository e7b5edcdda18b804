// Reductions over any set of axes.
//
// Neighbouring reduced axes are one axis in memory, so the work is a few passes that each reduce the middle
// of [outer, length, inner]; most reductions are a single pass. Where that leaves threads idle, or the input
// comes through a chain in pieces, the length is cut into parts, and one more pass joins the parts. The order
// of operations is fixed by the knobs alone.
//
// A call of a reduction that is a single pass may give one extent: `outer`.
#pragma once

#include "kernels/cpu/reduce/microkernels.h"
#include "kernels/cpu/tensors.h"
#include "kernels/shapes/reduce.h"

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
  Reduce(const ReduceShape& shape, const Fusion& fusion, const ReduceKnobs& knobs,
         const Microkernels& microkernels);

  int64_t workspace_bytes() const { return workspace_.bytes(); }
  void operator()(const Tensors& tensors) const;

 private:
  // Gives [parts, outer, inner], in blocks of up to `lines` rows or columns.
  struct Pass {
    AxisShape shape;
    int64_t parts = 1;
    int64_t lines = 1;
    Sharing sharing;
    Workspace::Part result;
  };

  void add_pass(const AxisShape& shape, bool may_cut);
  void run(const Pass& pass, const Tensors& tensors) const;

  ReduceKnobs knobs_;
  Reducer microkernels_;
  Chain before_;
  Chain after_;
  std::vector<Pass> passes_;
  double divisor_ = 1;
  Workspace workspace_;
  Workspace::Part staged_x_;
  Workspace::Part staged_y_;
};

}  // namespace temper::cpu
