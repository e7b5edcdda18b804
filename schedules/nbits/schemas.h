// The ops of models whose weights alone are quantised, in blocks, and what their stages compute.
#pragma once

#include "kernels/shapes/nbits.h"
#include "schedules/ops/op_table.h"

namespace temper::inline schedules {

void add_nbits_ops(OpTable& ops);

NbitsShape nbits_shape(const Stage& stage);
reference::Reference with_nbits_bias(reference::Reference sums, const Stage& stage, InputData inputs);
GatherQuantizedShape gather_quantized_shape(const Stage& stage);

}  // namespace temper::inline schedules
