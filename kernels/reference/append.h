// The definition of append, against which its kernels are checked.
#pragma once

#include "kernels/reference/reference.h"
#include "kernels/shapes/append.h"

namespace temper::reference {

Reference append(const AppendShape& shape, std::span<const Input> inputs);

}  // namespace temper::reference
