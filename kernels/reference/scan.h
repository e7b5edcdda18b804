#pragma once

#include "kernels/reference/reference.h"

namespace temper::reference {

Reference scan(const ScanShape& shape, const Input& x);

}  // namespace temper::reference
