// The float64 definition of rotary_embedding, against which its kernels are checked.
#pragma once

#include "kernels/reference/reference.h"
#include "kernels/shapes/rotary.h"

namespace temper::reference {

Reference rotary_embedding(const RotaryShape& shape, std::span<const Input> inputs);

}  // namespace temper::reference
