// The float64 definition of top_k, against which its kernels are checked.
#pragma once

#include "kernels/reference/reference.h"
#include "kernels/shapes/sort.h"

namespace temper::reference {

Reference top_k_values(const TopKShape& shape, const Input& x);
Reference top_k_indices(const TopKShape& shape, const Input& x);

}  // namespace temper::reference
