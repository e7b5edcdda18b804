#include "kernels/cpu/reduce/reduce.h"

#include <algorithm>

#include "core/arithmetic.h"

namespace temper::cpu {
namespace {

// Fewer elements than this take about as long to sum as a thread takes to wake.
constexpr int64_t least_shared_elements = 4096;

// What an input that comes through a chain is cut into: at most this many floats, in this many columns.
constexpr int64_t piece_floats = 4 * staged_floats;
constexpr int64_t piece_columns = 256;

// Into how many parts to cut the length, so that every task has work and they all have about the same.
int64_t length_parts(const AxisShape& shape, int64_t columns, Sharing sharing) {
  const int64_t items = shape.outer * ceil_div(shape.inner, columns);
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

Reduce::Reduce(const ReduceShape& shape, const Fusion& fusion, const ReduceKnobs& knobs,
               const Microkernels& microkernels)
    : knobs_(knobs),
      microkernels_(microkernels.of<ReduceMicrokernels>().of(shape.combine)),
      before_(fusion.before, microkernels),
      after_(fusion.after, microkernels) {
  if (product(fusion.after.shape) == 0) return;
  for (const AxisShape& axis : reduce_passes(shape)) {
    add_pass(axis, true);
    if (const int64_t parts = passes_.back().parts; parts > 1)
      add_pass({1, parts, axis.outer * axis.inner}, false);
    if (shape.mean) divisor_ *= static_cast<double>(axis.length);
  }
  for (Pass& pass : std::span(passes_).first(passes_.size() - 1)) {
    pass.result = workspace_.add(pass.parts * pass.shape.outer * pass.shape.inner);
  }
  staged_x_ = workspace_.add(before_.is_plain() ? 0 : piece_floats, knobs.sharing.threads);
  staged_y_ = workspace_.add(after_.is_plain() ? 0 : max_sum_columns, knobs.sharing.threads);
}

void Reduce::add_pass(const AxisShape& shape, bool may_cut) {
  const bool shared = shape.outer * shape.length * shape.inner >= least_shared_elements;
  const bool in_pieces = passes_.empty() && !before_.is_plain();
  Pass pass{.shape = shape, .lines = max_sum_columns, .sharing = shared ? knobs_.sharing : Sharing{}};
  if (in_pieces) pass.lines = std::clamp<int64_t>(shape.inner, 1, piece_columns);
  if (may_cut) pass.parts = length_parts(shape, pass.lines, knobs_.sharing);
  if (in_pieces) {
    pass.parts = std::max(pass.parts, ceil_div(shape.length, piece_floats / pass.lines));
    const int64_t longest = std::max<int64_t>(ceil_div(shape.length, pass.parts), 1);
    if (shape.inner == 1) pass.lines = std::clamp<int64_t>(staged_floats / longest, 1, max_sum_columns);
  }
  passes_.push_back(pass);
}

void Reduce::operator()(const Tensors& tensors) const {
  for (const Pass& pass : passes_) run(pass, tensors);
}

void Reduce::run(const Pass& pass, const Tensors& tensors) const {
  AxisShape shape = pass.shape;
  if (!tensors.extents.empty() && &pass == &passes_.front()) {
    shape.outer = tensors.extents[0];
  } else if (!tensors.extents.empty()) {  // It joins the first pass's parts.
    shape.inner = tensors.extents[0] * passes_.front().shape.inner;
  }
  const bool is_last = &pass == &passes_.back();
  const bool by_rows = shape.inner == 1;
  const int64_t strips = ceil_div(shape.inner, pass.lines);
  const int64_t items_a_part = shape.outer * strips;
  parallel_for(pass.sharing, pass.parts * items_a_part, [&](Range range) {
    for (int64_t item = range.begin; item < range.end;) {
      const auto [part, within] = divide(item, items_a_part);
      const auto [outer, strip] = divide(within, strips);
      const int64_t column = strip * pass.lines;
      const int64_t start = part_start(shape.length, pass.parts, part);
      const int64_t length = part_start(shape.length, pass.parts, part + 1) - start;
      const int64_t lines = std::min(
          pass.lines, by_rows ? std::min(range.end - item, shape.outer - outer) : shape.inner - column);
      const int64_t at = length == 0 ? 0 : (outer * shape.length + start) * shape.inner + column;
      const Patch input =
          by_rows ? Patch{at, lines, length, shape.length} : Patch{at, length, lines, shape.inner};
      const Patch output = Patch::flat((part * shape.outer + outer) * shape.inner + column, lines);

      const Rows<const float> x = &pass == &passes_.front()
                                      ? before_.read(tensors.inputs, input, staged_x_.in(tensors, range.slot))
                                      : Rows<const float>{(&pass - 1)->result.in(tensors) + at, input.stride};
      float* const y = is_last ? after_.place(tensors.y, output, staged_y_.in(tensors, range.slot)).data
                               : pass.result.in(tensors) + output.at;
      // The knob may have been chosen for a pass along rows.
      (by_rows ? microkernels_.rows
               : microkernels_.columns)({.x = x.data,
                                         .y = y,
                                         .lines = lines,
                                         .length = length,
                                         .stride = x.stride,
                                         .divisor = is_last ? divisor_ : 1,
                                         .rows = by_rows ? knobs_.rows : std::max<int64_t>(knobs_.rows, 4),
                                         .unroll = knobs_.unroll});
      if (is_last) after_.write(tensors.inputs, y, output, tensors.y);
      item += by_rows ? lines : 1;
    }
  });
}

}  // namespace temper::cpu
