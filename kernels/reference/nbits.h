// The references of kernels/shapes/nbits.h. `inputs` are all of the stage's.
#pragma once

#include "kernels/reference/reference.h"
#include "kernels/shapes/nbits.h"

namespace temper::reference {

// Without the bias.
Reference nbits_dense(const NbitsShape& shape, std::span<const Input> inputs);
Reference gather_quantized(const GatherQuantizedShape& shape, std::span<const Input> inputs);

}  // namespace temper::reference
