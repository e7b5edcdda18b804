// The types of a tensor's elements. Microkernels for every instruction set include this, so it has no inline
// functions: the linker might keep a copy that this processor can't run.
#pragma once

#include <cstdint>

namespace temper {

// Every dtype that the notation can name. Each op's schema says which of them it takes. As in ONNX, two 4-bit
// elements share a byte, and the first has its low half.
enum class DType : uint8_t { f32, f64, f16, bf16, i8, u8, i32, i64, u32, boolean, i4, u4 };

int64_t bits_of(DType dtype);
int64_t size_of(DType dtype);  // In whole bytes, and so 0 for an element of less than a byte.
bool is_float(DType dtype);
bool is_integer(DType dtype);  // A boolean is neither.

}  // namespace temper
