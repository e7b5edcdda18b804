// Elementwise functions with broadcasting. Axes that every input walks through in one piece are merged first,
// so equal shapes become one long row, and a bias becomes rows that reuse one vector.
#pragma once

#include "kernels/cpu/leaves.h"
#include "kernels/cpu/parallel.h"
#include "kernels/shapes.h"

namespace temper::cpu {

struct ElementwiseKnobs {
  int64_t unroll;
  bool bypass_cache;  // Non-temporal stores, which save reading the output's old contents.
  Sharing sharing;
};

class Elementwise {
 public:
  Elementwise(const ElementwiseShape& shape, const ElementwiseKnobs& knobs, const Leaves& leaves);

  // A unary function takes its input twice. `y` may be an input that has the output's shape.
  void operator()(const float* first, const float* second, float* y) const;

 private:
  Function function_;
  ElementwiseKnobs knobs_;
  const Leaves* leaves_;
  Shape shape_;  // Merged, with at least two axes.
  std::array<Shape, 2> strides_;
};

}  // namespace temper::cpu
