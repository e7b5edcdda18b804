// Writes the source that turns a product or a convolution into one of kernels/shapes/quantized.h: sums.cuh,
// and the kernels that stage x. Those run first, and leave its bytes at the start of the workspace, if it is
// quantised in the call or lies in another order than the product reads.
#pragma once

#include "kernels/gpu/injective/map.h"
#include "kernels/shapes/conv.h"
#include "kernels/shapes/quantized.h"

namespace temper::gpu::inline codegen {

// A matrix is one too: each of its rows is an image of one pixel.
struct ByteImages {
  int64_t count;
  int64_t pixels;
  ConvChannels channels;
};

// x as [image, pixel, group, channel of the group], with each group filled up to `padded_inputs`.
struct ChannelsLast {
  ByteImages given;
  int64_t groups;
  int64_t padded_inputs;
};

struct Quantized {
  QuantizedProduct product;
  Program before;
  ByteImages y;
  std::optional<ChannelsLast> reordered;  // Without it, x is read in its own order.
  bool x_is_b = false;
};

// What the staging kernels take of the workspace. It is a multiple of 16.
Size staging_bytes(const Varying<Quantized>& quantized);

// With `needs_signed_bytes`, `multiply_add` uses only the instruction for those.
void write_quantized_sums(SourceWriter& writer, const Varying<Quantized>& quantized, bool needs_signed_bytes);

std::vector<Source> staging_kernels(const Platform& platform, const Varying<Quantized>& quantized);

Launches dynamic_quantize(const Platform& platform, const Varying<Fusion>& fusion, MapKnobs knobs);

}  // namespace temper::gpu::inline codegen
