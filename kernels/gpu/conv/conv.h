// Writes the source of the convolutions. The implicit GEMM has no loop of its own: it gives the kernels of
// matrix products other operands to read (implicit_gemm.cuh). A depthwise convolution is too narrow for their
// tiles, and has a kernel of its own (depthwise.cuh).
#pragma once

#include "kernels/gpu/matmul/matmul.h"
#include "kernels/shapes/conv.h"

namespace temper::gpu::inline codegen {

struct Conv {
  ConvShape shape;
  Program after;  // Its first step adds the bias, if the shape has one.
  DType x_dtype;
  DType w_dtype;
  std::optional<Quantized> quantized;
};

// A product's output is contiguous along its columns, so those are the pixels for NCHW, and else the
// channels.
inline bool has_pixels_as_rows(const ConvShape& shape) { return shape.y.block > 1; }

// The weights as the implicit GEMM reads them.
Rearrangement filters_of(const Conv& conv);

Matmul implicit_gemm(const Conv& conv);

// The same for tensor cores. They would mostly wait for an input that is gathered an element at a time, as
// NCHW or three channels are. So a kernel before them makes such an input NHWC, with channels of zeros to
// fill up an access.
Matmul implicit_gemm_for_tensor_cores(const Conv& conv);

struct DepthwiseKnobs {
  int64_t threads;
  int64_t rows;  // These three are a thread's outputs.
  int64_t columns;
  int64_t channels;

  int64_t sums() const { return rows * columns * channels; }
  int64_t blocks(const ConvShape& shape) const;
};

// The most channels that one access can take.
int64_t depthwise_channels(const Conv& conv);

// The inputs that a thread reads along an axis for that many outputs.
inline int64_t depthwise_inputs(const PoolAxis& axis, int64_t outputs) {
  return (outputs - 1) * axis.stride + axis.kernel;
}

Launches depthwise_conv(const Platform& platform, const Varying<Conv>& conv, const DepthwiseKnobs& knobs);

}  // namespace temper::gpu::inline codegen
