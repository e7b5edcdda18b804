// Split, in one pass over its input: injective/split.cuh.
#pragma once

#include "kernels/gpu/injective/map.h"

namespace temper::gpu::inline codegen {

// The first output goes through `after`, whose first input is the op's.
Source split_copy(const Platform& platform, const Varying<SplitShape>& shape, const Varying<Program>& after,
                  MapKnobs knobs);

}  // namespace temper::gpu::inline codegen
