#include <cmath>
#include <numbers>

#include "core/error.h"
#include "kernels/reference/reference.h"

namespace temper::reference {

Expected evaluate(Function function, double x, double y) {
  switch (function) {
    case Function::add:
      return {x + y, std::abs(x + y)};
    case Function::mul:
      return {x * y, std::abs(x * y)};
    case Function::relu:
      return {x < 0 ? 0 : x, 0};
    // Both forms are x times a factor from 0 to 1, whose error is absolute: 1 + erf cancels for negative x.
    case Function::gelu:
      return {x * std::erfc(-x / std::numbers::sqrt2) / 2, std::abs(x)};
    case Function::gelu_tanh:
      return {x * (1 + std::tanh(std::sqrt(2 / std::numbers::pi) * (x + 0.044715 * x * x * x))) / 2,
              std::abs(x)};
  }
  broken_invariant("every function has a reference");
}

Reference elementwise(const ElementwiseShape& shape, std::span<const float* const> inputs) {
  return
      [shape, x = inputs.front(), x_strides = broadcast_strides(shape.inputs.front(), shape.output),
       y = inputs.back(), y_strides = broadcast_strides(shape.inputs.back(), shape.output)](int64_t index) {
        return evaluate(shape.function, x[offset_of(index, shape.output, x_strides)],
                        y[offset_of(index, shape.output, y_strides)]);
      };
}

}  // namespace temper::reference
