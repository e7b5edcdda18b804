// Quantised products and convolutions, as what the kernels of floats take. Four bytes along K are one element
// to them, so both operands are given K last, in whole words.
#pragma once

#include "kernels/gpu/conv/conv.h"

namespace temper::gpu::inline codegen {

// If K varies, x is filled up to whole accesses even in a call in which it has them.
Matmul quantized_matmul(const MatmulShape& shape, const QuantizedProduct& product, const Fusion& fusion,
                        bool constant_weights, bool k_varies);

// On bytes, as `depthwise_conv` takes it.
Conv quantized_conv(const ConvShape& shape, const QuantizedProduct& product, const Fusion& fusion);

Matmul quantized_implicit_gemm(Conv conv);

}  // namespace temper::gpu::inline codegen
