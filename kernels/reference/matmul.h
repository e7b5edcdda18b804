// The float64 definition of matrix products, against which their kernels are checked.
#pragma once

#include "kernels/reference/reference.h"
#include "kernels/shapes/matmul.h"

namespace temper::reference {

Reference matmul(const MatmulShape& shape, const Input& a, const Input& b);

}  // namespace temper::reference
