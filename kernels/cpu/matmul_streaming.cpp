#include "kernels/cpu/matmul_streaming.h"

#include <numeric>

#include "core/memory.h"

namespace temper::cpu {
namespace {

// Two threads never write one cache line of Y, and no task ends in a partial group of streams.
int64_t column_step(const StreamingMatmulKnobs& knobs) {
  return std::lcm(cache_line_bytes / float_bytes, knobs.streams);
}

}  // namespace

StreamingMatmul::StreamingMatmul(const MatmulShape& shape, const StreamingMatmulKnobs& knobs,
                                 const Leaves& leaves)
    : partition_(shape, knobs.sharing, Split::columns, max_streaming_rows, column_step(knobs)),
      knobs_(knobs),
      leaves_(&leaves) {}

void StreamingMatmul::operator()(const MatmulTensors& tensors) const {
  partition_.run(tensors, [&](MatmulBlock block, MatmulPartition::Place /*place*/) {
    block.prefetch = knobs_.prefetch_bytes / float_bytes;
    leaves_->matmul.stream(block, static_cast<int>(knobs_.streams));
  });
}

}  // namespace temper::cpu
