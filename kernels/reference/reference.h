// The float64 references: each op's definition, written for plainness and sharing no code with the kernels.
//
// A reference gives any one output element on request. That lets a huge workload be checked on its edges and
// a sample, and lets several threads share the work. The inputs must outlive it.
#pragma once

#include <functional>
#include <span>

#include "kernels/shapes.h"

namespace temper::reference {

struct Expected {
  double value = 0;
  // What rounding errors are proportional to. For a sum it is the sum of the terms' magnitudes, which stays
  // large when they cancel.
  double scale = 0;
};

// Takes the element's position in row-major order.
using Reference = std::function<Expected(int64_t index)>;

// `bias` has n elements, or is null.
Reference matmul(const MatmulShape& shape, const float* a, const float* b, const float* bias);
Reference softmax(const AxisShape& shape, const float* x);
Reference reduce(const ReduceShape& shape, const float* x);
Reference pool(const PoolShape& shape, const float* x);
Reference elementwise(const ElementwiseShape& shape, std::span<const float* const> inputs);

// A unary function ignores `y`.
Expected evaluate(Function function, double x, double y);

}  // namespace temper::reference
