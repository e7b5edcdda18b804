// The ops of 8-bit models that need kernels of their own, and what their stages compute.
#pragma once

#include "kernels/shapes/conv.h"
#include "kernels/shapes/matmul.h"
#include "kernels/shapes/quantized.h"
#include "schedules/ops/op_table.h"
#include "schedules/ops/workload.h"

namespace temper::inline schedules {

void add_quantized_ops(OpTable& ops);

// Of the anchor of a pass, with its operands numbered as the call's inputs are.
QuantizedProduct quantized_product(const Workload& pass);

// Its operands are contiguous.
MatmulShape quantized_dense_shape(const Stage& stage);
// The bias is the product's, so this has none.
ConvShape quantized_conv_shape(const Stage& stage);

}  // namespace temper::inline schedules
