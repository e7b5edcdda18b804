// Writes the source of pooling: pool.cuh for small windows, or for large ones rowwise/lines.cuh, with each
// window as a line to fold.
#pragma once

#include "kernels/gpu/rowwise/lines.h"
#include "kernels/shapes/pool.h"

namespace temper::gpu::inline codegen {

Lines lines_of(const Varying<PoolShape>& shape, DType dtype);

struct PoolKnobs {
  int64_t threads = 256;
  int64_t rows = 1;
  int64_t columns = 1;
};

// The inputs along an axis from the first under `outputs` windows to the last.
int64_t inputs_under(const PoolAxis& axis, int64_t outputs);

Source pool(const Platform& platform, const Varying<PoolShape>& shape, const Varying<Fusion>& fusion,
            PoolKnobs knobs);

}  // namespace temper::gpu::inline codegen
