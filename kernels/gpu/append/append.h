// Writes the source of append's kernel.
#pragma once

#include "kernels/gpu/source_writer.h"
#include "kernels/shapes/append.h"

namespace temper::gpu::inline codegen {

// `after` has no steps, and gives only the types of the call's tensors.
Source append_rows(const Platform& platform, const Varying<AppendShape>& shape, const Varying<Program>& after,
                   int64_t threads);

}  // namespace temper::gpu::inline codegen
