// The float64 definition of pooling, against which its kernels are checked.
#pragma once

#include "kernels/reference/reference.h"
#include "kernels/shapes/pool.h"

namespace temper::reference {

Reference pool(const PoolShape& shape, const Input& x);
Reference pool_indices(const PoolShape& shape, const Input& x);

}  // namespace temper::reference
