// The references of kernels/shapes/quantized.h. `inputs` are all of the stage's.
//
// An input that an earlier stage computed is only known to within its errors, and these ops round it, or a
// sum of it, to an integer. So each also says how far that could make its result jump.
#pragma once

#include "kernels/reference/reference.h"
#include "kernels/shapes/conv.h"
#include "kernels/shapes/matmul.h"
#include "kernels/shapes/quantized.h"

namespace temper::reference {

// ONNX's DynamicQuantizeLinear. A tensor of only zeros gets a scale of 1. Nothing is promised for one with a
// NaN or an infinity, nor where the scale overflows or is subnormal.
class DynamicQuantization {
 public:
  DynamicQuantization(Input x, int64_t elements);

  Expected scale() const;
  Expected zero_point() const;
  Expected quantized(int64_t index) const;
  Expected centered(int64_t index) const;  // Less the zero point.

 private:
  // A number as it is without errors, and the least and the greatest that they could make it.
  struct Uncertain {
    float value = 0;
    float low = 0;
    float high = 0;
  };

  Uncertain element(int64_t index) const;
  Uncertain steps(Uncertain number) const;  // Divided by the scale, and rounded.
  Expected expected(Uncertain number) const;

  Input x_;
  Uncertain scale_{1, 1, 1};
  Uncertain zero_point_;
  bool is_promised_ = true;
};

Reference quantized_matmul(const MatmulShape& shape, const QuantizedProduct& product,
                           std::span<const Input> inputs);
Reference quantized_conv(const ConvShape& shape, const QuantizedProduct& product,
                         std::span<const Input> inputs);

}  // namespace temper::reference
