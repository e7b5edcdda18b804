// It has no inline functions, so that code for any instruction set can include it.
#pragma once

#include <cstdint>

namespace temper {

// Every dtype that the notation can name. Each op's schema says which of them it takes.
enum class DType : uint8_t { f32, f64, f16, bf16, i8, u8, i32, i64, u32, boolean };

int64_t size_of(DType dtype);
bool is_float(DType dtype);
bool is_integer(DType dtype);  // A boolean is neither.

}  // namespace temper
