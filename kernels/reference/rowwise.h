// The float64 definition of the row-wise ops, against which their kernels are checked.
#pragma once

#include "kernels/reference/reference.h"
#include "kernels/shapes/rowwise.h"

namespace temper::reference {

Reference along_lines(const LineShape& shape, const Input& x);

// The further outputs of layer normalisation, with one element for each line.
Reference line_means(const LineShape& shape, const Input& x);
Reference line_inverse_deviations(const LineShape& shape, const Input& x);

}  // namespace temper::reference
