// Running sums and the reductions of integers, with a thread to each line: reduce/serial.cuh. `after` has no
// steps, and only gives the dtypes.
#pragma once

#include "kernels/gpu/source_writer.h"
#include "kernels/shapes/reduce.h"

namespace temper::gpu::inline codegen {

Source scan(const Platform& platform, const Varying<ScanShape>& shape, const Varying<Program>& after,
            int64_t threads);
Source integer_reduce(const Platform& platform, const Varying<ReduceShape>& shape,
                      const Varying<Program>& after, int64_t threads);

}  // namespace temper::gpu::inline codegen
