// Writes the source that reads matrices which are quantised in blocks (blocked.cuh). Their product has no
// loop of its own: the kernels of matrix products read them through loader.cuh.
#pragma once

#include "kernels/gpu/injective/map.h"
#include "kernels/shapes/nbits.h"

namespace temper::gpu::inline codegen {

// The kernels read lines that are contiguous, so this transposes the inputs of a product's weights if need
// be.
std::vector<Rearrangement> depth_last_inputs(const BlockedMatrix& weights);

// From any multiple of this power of two, as many elements of a line have one scale.
int64_t scale_run(const BlockedMatrix& matrix);

// The most elements that one access can take, where `depth` of each line are read.
int64_t pieces_aligned(const BlockedMatrix& matrix, int64_t depth);

// Declares the operand B of a product.
void write_blocked_operand(SourceWriter& writer, const BlockedMatrix& weights, int64_t depth);

Source gather_quantized(const Platform& platform, const GatherQuantizedShape& shape,
                        const Varying<Program>& after, MapKnobs knobs);

}  // namespace temper::gpu::inline codegen
