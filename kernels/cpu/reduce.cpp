#include "kernels/cpu/reduce.h"

#include <algorithm>

#include "core/arithmetic.h"

namespace temper::cpu {
namespace {

// Fewer elements than this take about as long to sum as a thread takes to wake.
constexpr int64_t least_shared_elements = 4096;

int64_t strips(const AxisShape& shape) { return ceil_div(shape.inner, max_sum_columns); }

// Into how many parts to cut the length, so that every task has work and they all have about the same.
int64_t length_parts(const AxisShape& shape, Sharing sharing) {
  const int64_t items = shape.outer * strips(shape);
  const int64_t tasks = sharing.total_tasks();
  if (items == 0 || items % tasks == 0 || items >= 4 * tasks) return 1;
  const int64_t worthwhile = std::min(shape.length / 4, shape.length * shape.inner / least_shared_elements);
  return std::clamp<int64_t>(worthwhile, 1, round_up(ceil_div(tasks, items), sharing.threads));
}

}  // namespace

std::vector<AxisShape> reduce_passes(const ReduceShape& shape) {
  std::vector<AxisShape> passes;
  int64_t inner = 1;
  for (size_t axis = shape.input.size(); axis > 0;) {
    int64_t length = 1;
    for (; axis > 0 && (shape.reduced[axis - 1] || shape.input[axis - 1] == 1); --axis) {
      length *= shape.input[axis - 1];
    }
    if (length != 1) passes.push_back({product(std::span(shape.input).first(axis)), length, inner});
    if (axis > 0) inner *= shape.input[--axis];
  }
  if (passes.empty()) passes.push_back({1, 1, inner});
  return passes;
}

Reduce::Reduce(const ReduceShape& shape, const ReduceKnobs& knobs, const Leaves& leaves)
    : knobs_(knobs), leaves_(&leaves) {
  const auto add = [&](const AxisShape& axis, int64_t parts) {
    const bool shared = axis.outer * axis.length * axis.inner >= least_shared_elements;
    passes_.push_back({axis, parts, shared ? knobs.sharing : Sharing{}});
  };
  for (const AxisShape& axis : reduce_passes(shape)) {
    const int64_t parts = length_parts(axis, knobs.sharing);
    add(axis, parts);
    if (parts > 1) add({1, parts, axis.outer * axis.inner}, 1);
    if (shape.mean) divisor_ *= static_cast<double>(axis.length);
  }
  for (Pass& pass : std::span(passes_).first(passes_.size() - 1)) {
    pass.workspace_offset = workspace_floats_;
    workspace_floats_ += pass.parts * pass.shape.outer * pass.shape.inner;
  }
}

void Reduce::operator()(const float* x, float* y, void* workspace) const {
  for (const Pass& pass : passes_) {
    const bool last = &pass == &passes_.back();
    float* sums = last ? y : static_cast<float*>(workspace) + pass.workspace_offset;
    run(pass, x, sums, last ? divisor_ : 1);
    x = sums;
  }
}

void Reduce::run(const Pass& pass, const float* x, float* y, double divisor) const {
  const AxisShape& shape = pass.shape;
  const int64_t strip_count = strips(shape);
  const int64_t items_a_part = shape.outer * strip_count;
  parallel_for(pass.sharing, pass.parts * items_a_part, [&](Range range) {
    for (int64_t item = range.begin; item < range.end;) {
      const int64_t part = item / items_a_part;
      const int64_t outer = item % items_a_part / strip_count;
      const int64_t column = item % strip_count * max_sum_columns;
      const int64_t start = part_start(shape.length, pass.parts, part);
      LineBlock block{.x = x + (outer * shape.length + start) * shape.inner + column,
                      .y = y + (part * shape.outer + outer) * shape.inner + column,
                      .length = part_start(shape.length, pass.parts, part + 1) - start,
                      .divisor = divisor,
                      .rows = knobs_.rows,
                      .unroll = knobs_.unroll};
      if (shape.inner == 1) {
        block.lines = std::min(range.end - item, shape.outer - outer);
        block.stride = shape.length;
        leaves_->sum.rows(block);
        item += block.lines;
      } else {
        block.lines = std::min<int64_t>(max_sum_columns, shape.inner - column);
        block.stride = shape.inner;
        block.rows =
            std::max<int64_t>(block.rows, 4);  // The knob may have been chosen for a pass along rows.
        leaves_->sum.columns(block);
        ++item;
      }
    }
  });
}

}  // namespace temper::cpu
