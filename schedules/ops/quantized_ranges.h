// What the inputs of quantised ops hold when they are checked and timed. As in a calibrated model, the
// integers fill their dtype, zero points are near its middle, and the real numbers that they stand for are
// about 1 in size. So few results saturate, in an op or in a chain of them.
#pragma once

#include "schedules/ops/schema.h"

namespace temper::inline schedules {

// The scale of 8-bit activations that reach about 2.5 on either side of 0.
constexpr double activation_scale = 0.02;

// 128 for u8, 8 for u4, and otherwise 0.
int64_t middle_of(DType dtype);

// The standard deviation of random integers that fill the dtype.
double deviation_of(DType dtype);

// The small integers are within 3 of `center`, which is their zero point.
TestInputs quantized_range(int64_t center);

// `dtype` is that of the quantised integers.
TestInputs zero_point_range(DType dtype);
TestInputs result_zero_point_range(DType dtype);

// Within a quarter of `usual`.
TestInputs scale_range(double usual);
TestInputs result_scale_range(double usual);

// For weights of that dtype, such that a sum of so many products is about half the size of an activation.
TestInputs weight_scale_range(DType dtype, double terms);

}  // namespace temper::inline schedules
