#include "kernels/cpu/softmax.h"

#include <algorithm>

#include "core/arithmetic.h"

namespace temper::cpu {

void softmax(const AxisShape& shape, const SoftmaxKnobs& knobs, const Leaves& leaves, const float* x,
             float* y) {
  if (shape.length == 0) return;
  const auto block = [&](int64_t offset, int64_t lines, int64_t stride) {
    return LineBlock{.x = x + offset,
                     .y = y + offset,
                     .lines = lines,
                     .length = shape.length,
                     .stride = stride,
                     .rows = knobs.rows,
                     .unroll = knobs.unroll};
  };

  if (shape.inner == 1) {
    parallel_for(knobs.sharing, shape.outer, [&](Range rows) {
      leaves.softmax.rows(block(rows.begin * shape.length, rows.end - rows.begin, shape.length));
    });
    return;
  }

  constexpr int64_t strip = 64;  // Four vectors of the widest kind.
  const int64_t strips = ceil_div(shape.inner, strip);
  parallel_for(knobs.sharing, shape.outer * strips, [&](Range range) {
    for (int64_t item = range.begin; item < range.end; ++item) {
      const int64_t column = item % strips * strip;
      const int64_t offset = item / strips * shape.length * shape.inner + column;
      leaves.softmax.columns(block(offset, std::min(strip, shape.inner - column), shape.inner));
    }
  });
}

}  // namespace temper::cpu
