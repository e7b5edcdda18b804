#pragma once

#include <cstdint>

namespace temper {

// The elementwise functions.
enum class Function : uint8_t { add, mul, relu, gelu, gelu_tanh };

}  // namespace temper
