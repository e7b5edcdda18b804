// Writes the source of a transpose that moves the last axis, which goes through shared memory
// (transpose.cuh).
#pragma once

#include "kernels/gpu/source_writer.h"
#include "kernels/shapes/view.h"

namespace temper::gpu::inline codegen {

// The axis along which the input is contiguous, and the output's last, if they differ and are worth a tile.
// One that varies always is.
struct TransposedAxes {
  size_t rows;
  size_t columns;
};
std::optional<TransposedAxes> transposed_axes(const Varying<ViewShape>& view);

struct TransposeKnobs {
  int64_t threads = 256;
  int64_t tile = 64;
};

Source transpose(const Platform& platform, const Varying<ViewShape>& view, const Varying<Program>& after,
                 TransposeKnobs knobs);

}  // namespace temper::gpu::inline codegen
