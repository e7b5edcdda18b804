// Writes the source of rotary_embedding's kernel, which is a map (kernels/gpu/injective/map.h).
#pragma once

#include "kernels/gpu/injective/map.h"
#include "kernels/shapes/rotary.h"

namespace temper::gpu::inline codegen {

Source map_rotary(const Platform& platform, const Varying<RotaryShape>& shape, const Varying<Program>& after,
                  MapKnobs knobs);

}  // namespace temper::gpu::inline codegen
