// The kernels that take each line one element after another: running sums, and the reductions of integers,
// which f32 could not hold. Integers wrap. They run no program, so nothing is fused with them.
#pragma once

#include "kernels/cpu/tensors.h"
#include "kernels/shapes/reduce.h"
#include "kernels/shapes/view.h"

namespace temper::cpu {

// It adds floats in doubles. Only floats may differ in dtype between the input and the output.
class Scan {
 public:
  Scan(const ScanShape& shape, DType input, DType output, Sharing sharing)
      : shape_(shape), input_(input), output_(output), sharing_(sharing) {}

  static int64_t workspace_bytes() { return 0; }
  void operator()(const Tensors& tensors) const;

 private:
  ScanShape shape_;
  DType input_;
  DType output_;
  Sharing sharing_;
};

// The axes of a reduction's input, split in two. Each view has at least one axis.
struct ReducedLines {
  ViewShape starts;  // The first element of each output's line.
  ViewShape along;   // The elements of a line, from its first.
};

ReducedLines reduced_lines(const ReduceShape& shape);

// It takes booleans too. The output has the input's dtype, or is i64 if it holds positions.
class IntegerReduce {
 public:
  IntegerReduce(const ReduceShape& shape, DType dtype, Sharing sharing)
      : shape_(shape), lines_(reduced_lines(shape)), dtype_(dtype), sharing_(sharing) {}

  static int64_t workspace_bytes() { return 0; }
  void operator()(const Tensors& tensors) const;

 private:
  ReduceShape shape_;
  ReducedLines lines_;
  DType dtype_;
  Sharing sharing_;
};

}  // namespace temper::cpu
