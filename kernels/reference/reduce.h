// The float64 definition of reductions and running sums, against which their kernels are checked.
#pragma once

#include "kernels/reference/reference.h"
#include "kernels/shapes/reduce.h"

namespace temper::reference {

Reference reduce(const ReduceShape& shape, Function each_term, const Input& x);
Reference scan(const ScanShape& shape, const Input& x);

}  // namespace temper::reference
