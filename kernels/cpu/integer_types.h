// Picks the C++ type of an integer dtype, for the kernels that compute on integers and not in f32.
#pragma once

#include "core/tensor/dtype.h"

namespace temper::cpu {

// Calls body(Stored{}) with the C++ type that holds an integer or a boolean of that dtype.
template <class Body>
void with_integer_type(DType dtype, const Body& body) {
  if (dtype == DType::i8) return body(int8_t{});
  if (dtype == DType::i32) return body(int32_t{});
  if (dtype == DType::u32) return body(uint32_t{});
  return dtype == DType::i64 ? body(int64_t{}) : body(uint8_t{});
}

}  // namespace temper::cpu
