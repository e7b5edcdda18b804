// The references of kernels/shapes/nbits.h. `inputs` are all of the stage's.
#pragma once

#include "kernels/reference/reference.h"
#include "kernels/shapes/nbits.h"

namespace temper::reference {

// Without the bias.
Reference nbits_dense(const NbitsShape& shape, std::span<const Input> inputs);

// The same with x quantised to 8 bits, for the kernels that accuracy_level=4 allows. x has the blocks of the
// weights; one of more than 256 is cut into the fewest equal parts, rounded up to a multiple of 8. In f32,
//
//   scale = max(the block's greatest magnitude / 127, 2^-126), with its last two bits cleared
//   x becomes round(x * (1 / scale)) * scale, with ties to even
//
// A NaN or an infinity makes all the results of its row NaN. So may a magnitude past 2^110.
Reference nbits_dense_in_bytes(const NbitsShape& shape, std::span<const Input> inputs);

Reference gather_quantized(const GatherQuantizedShape& shape, std::span<const Input> inputs);

}  // namespace temper::reference
