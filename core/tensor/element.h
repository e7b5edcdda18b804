// Single elements of any dtype, as doubles. This is for references and checks; kernels convert by vectors.
#pragma once

#include "core/tensor/dtype.h"

namespace temper {

double read_element(const void* data, DType dtype, int64_t index);

// Stores round_to(dtype, value).
void write_element(void* data, DType dtype, int64_t index, double value);

// Floats round to the nearest, with ties to even. Integers round toward zero and saturate, and NaN becomes 0.
double round_to(DType dtype, double value);

// The integer of that dtype with the same low bits as `value`, a whole number.
double wrap_to(DType dtype, double value);

}  // namespace temper
