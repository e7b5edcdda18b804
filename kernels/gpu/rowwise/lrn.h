// Writes the source of local response normalisation (lrn.cuh).
#pragma once

#include "kernels/gpu/source_writer.h"
#include "kernels/shapes/rowwise.h"

namespace temper::gpu::inline codegen {

// With a wider window, `run` must be 1.
constexpr int64_t most_unrolled_window = 15;

struct LrnKnobs {
  int64_t threads = 256;
  int64_t run = 4;
  int64_t width = 4;  // At most.
};

Source lrn(const Platform& platform, const Varying<LineShape>& shape, const Varying<Fusion>& fusion,
           LrnKnobs knobs);

}  // namespace temper::gpu::inline codegen
