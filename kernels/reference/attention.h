// The definition of attention.
#pragma once

#include "kernels/reference/reference.h"
#include "kernels/shapes/attention.h"

namespace temper::reference {

Reference attention(const AttentionShape& shape, std::span<const Input> inputs);

}  // namespace temper::reference
