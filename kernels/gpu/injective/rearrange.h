// Writes the source of a kernel that copies one input into the order in which another kernel reads it.
#pragma once

#include "kernels/gpu/source_writer.h"

namespace temper::gpu::inline codegen {

// False if the input can always be read where it is.
bool moves_elements(const Varying<Rearrangement>& how);

int64_t rearranged_bytes(const Rearrangement& how);

// Its only input is the one to copy. No zeros can be added to 4-bit elements.
Source rearrange(const Platform& platform, const Varying<Rearrangement>& how);

}  // namespace temper::gpu::inline codegen
