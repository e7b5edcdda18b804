// Products and convolutions of 8-bit integers. Their geometry is a MatmulShape or a ConvShape, and this says
// what the integers stand for. With
//
//   sum = the sum of (x - x_zero_point) * (w - w_zero_point), plus an i32 bias, wrapping in 32 bits
//
// the result is, by its dtype, with every operation rounded to f32:
//
//   i32       sum
//   f32       f32(sum) * (x_scale * w_scale), plus an f32 bias
//   u8 or i8  round(f32(sum) * (x_scale * w_scale / y_scale)) + y_zero_point, saturated
//
// Ties round to even. The integer results are exact, so every kernel gives the same ones. A convolution's
// padding holds x_zero_point, and so adds nothing.
#pragma once

#include "core/tensor/dtype.h"

namespace temper::inline kernels {

constexpr int no_input = -1;

// Where each operand is among the call's inputs. Those of x and y are scalars.
struct QuantizedInputs {
  int w = 1;
  int x_scale = no_input;
  int x_zero_point = no_input;
  int w_scale = no_input;
  int w_zero_point = no_input;
  int y_scale = no_input;
  int y_zero_point = no_input;
  int bias = no_input;
};

struct QuantizedProduct {
  QuantizedInputs inputs;
  // If x is f32, the call first quantises it to u8 as `dynamic_quantize_linear` does, which gives its scale
  // and its zero point.
  DType x = DType::u8;
  DType w = DType::i8;
  DType y = DType::i32;
  DType bias = DType::i32;
  // The weights have one for each output column or channel, and not one for all.
  bool scale_per_column = false;
  bool zero_point_per_column = false;
};

}  // namespace temper::inline kernels
