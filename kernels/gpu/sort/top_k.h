// top_k, with a team of threads to each line: sort/top_k.cuh.
#pragma once

#include "kernels/gpu/team.h"
#include "kernels/shapes/sort.h"

namespace temper::gpu::inline codegen {

int64_t top_k_shared_bytes(const Traits& traits, const Team& team);

// The values go through `after`, whose first input is the op's.
Source top_k(const Platform& platform, const Varying<TopKShape>& shape, const Varying<Program>& after,
             const Team& team);

}  // namespace temper::gpu::inline codegen
