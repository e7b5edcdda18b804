// Writes the source of the scatters: the two kernels of scatter.cuh, and then a map from the workspace to the
// output.
#pragma once

#include "kernels/gpu/source_writer.h"
#include "kernels/shapes/injective.h"

namespace temper::gpu::inline codegen {

Launches scatter(const Platform& platform, const Varying<ScatterShape>& shape, const Varying<Program>& after,
                 int64_t threads);

}  // namespace temper::gpu::inline codegen
