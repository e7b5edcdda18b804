// The float64 references: each op's definition, written for plainness and sharing no code with the kernels.
//
// This is what they have in common. Each family declares its own in a header beside this one.
//
// A reference gives any one output element on request. That lets a huge workload be checked on its edges and
// a sample, and lets several threads share the work. The inputs' data must outlive it.
#pragma once

#include <cmath>
#include <functional>
#include <span>

#include "core/tensor/element.h"
#include "kernels/program.h"

namespace temper::reference {

struct Input {
  const void* data = nullptr;
  DType dtype = DType::f32;
  std::function<double(int64_t)> shift;  // Added to each element, to see how an error in it would spread.

  const float* errors = nullptr;  // Of an earlier stage's result, for ops whose answer jumps with them.

  double error(int64_t index) const { return errors != nullptr ? errors[index] : 0; }

  // Whether those errors could put two elements in another order.
  bool may_swap(int64_t a, int64_t b) const {
    const double slack = error(a) + error(b);
    return a != b && slack > 0 && (std::isinf(slack) || std::abs((*this)[a] - (*this)[b]) <= slack);
  }

  double operator[](int64_t index) const {
    const double value =
        dtype == DType::f32 ? static_cast<const float*>(data)[index] : read_element(data, dtype, index);
    return shift ? value + shift(index) : value;
  }
};

struct Expected {
  double value = 0;
  // What rounding errors are proportional to. For a sum it is the sum of the terms' magnitudes, which stays
  // large when they cancel. It is infinite where f32 can promise nothing.
  double scale = 0;
  // How much further off a right result may be, since an earlier stage's errors may tip a rounding.
  double jump = 0;
};

// Terms of one sign round a running f32 sum by a share of the total that grows with the root of their count.
// This multiple of the total, as a scale, is about 8 standard deviations of a plain loop's error.
inline double rounding_growth(double terms) { return std::sqrt(terms) / 8; }

// A sum whose scale so far is that of its terms alone.
inline Expected with_rounding_growth(Expected sum, double terms) {
  return {sum.value, sum.scale + std::abs(sum.value) * rounding_growth(terms)};
}

// Takes the element's position in row-major order.
using Reference = std::function<Expected(int64_t index)>;

// Applies steps to `start`, as the running value. `inputs` has the value of each input at this element.
// Integer division rounds toward zero, and gives 0 for a divisor of 0.
Expected apply_steps(std::span<const Step> steps, Expected start, std::span<const double> inputs,
                     bool integers);

}  // namespace temper::reference
