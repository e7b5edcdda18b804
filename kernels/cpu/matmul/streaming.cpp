#include "kernels/cpu/matmul/streaming.h"

#include <numeric>

#include "core/system/memory.h"

namespace temper::cpu {
namespace {

// Two threads never write one cache line of Y, and no task ends in a partial group of streams.
int64_t column_step(const StreamingMatmulKnobs& knobs) {
  return std::lcm(cache_line_bytes / float_bytes, knobs.streams);
}

// Where B is stored as [K][N], each step of K is added straight to Y.
int64_t longest_sum(const MatmulShape& shape) {
  return shape.b.depth_stride == 1 ? 32 * longest_blocked_sum : 1024;
}

}  // namespace

StreamingMatmul::StreamingMatmul(const Matmul& matmul, const StreamingMatmulKnobs& knobs,
                                 const Microkernels& microkernels)
    : partition_(matmul,
                 {.row_step = max_streaming_rows,
                  .column_step = column_step(knobs),
                  .wide_a = true,
                  .longest_sum = longest_sum(matmul.shape)},
                 microkernels),
      knobs_(knobs),
      microkernels_(&microkernels.of<MatmulMicrokernels>()) {}

void StreamingMatmul::operator()(const Tensors& tensors) const {
  const DType dtype = partition_.shape().b.dtype;
  partition_.run(tensors, [&](MatmulBlock block, MatmulPartition::Place /*place*/) {
    block.prefetch = knobs_.prefetch_bytes / size_of(dtype);
    for (int64_t left = block.rows; left > 0; left -= max_streaming_rows) {
      block.rows = std::min<int64_t>(left, max_streaming_rows);
      microkernels_->stream(block, dtype, static_cast<int>(knobs_.streams));
      if (left <= max_streaming_rows) break;
      block.a.data = static_cast<const float*>(block.a.data) + max_streaming_rows * block.a.line_stride;
      block.y += max_streaming_rows * block.y_stride;
    }
  });
}

}  // namespace temper::cpu
