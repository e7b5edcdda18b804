// The references of kernels/shapes/quantized.h. `inputs` are all of the stage's.
#pragma once

#include "kernels/reference/reference.h"
#include "kernels/shapes/conv.h"
#include "kernels/shapes/matmul.h"
#include "kernels/shapes/quantized.h"

namespace temper::reference {

// What ONNX's DynamicQuantizeLinear finds for a tensor. One of only zeros gets a scale of 1.
struct DynamicQuantization {
  float scale = 1;
  float zero_point = 0;

  DynamicQuantization(const Input& x, int64_t elements);
  double quantized(double value) const;
};

Reference quantized_matmul(const MatmulShape& shape, const QuantizedProduct& product,
                           std::span<const Input> inputs);
Reference quantized_conv(const ConvShape& shape, const QuantizedProduct& product,
                         std::span<const Input> inputs);

}  // namespace temper::reference
