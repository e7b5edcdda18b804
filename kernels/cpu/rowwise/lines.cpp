#include "kernels/cpu/rowwise/lines.h"

#include <algorithm>

namespace temper::cpu {

namespace {

// lrn keeps only a window's rows in L1, so its strips can be long enough for memory to stream.
int64_t strip_width(const LineShape& shape, Sharing sharing, bool is_staged) {
  constexpr int64_t most_lrn_columns = 768;
  const AxisShape& axis = shape.axis;
  const int64_t inner = std::max<int64_t>(axis.inner, 1);
  if (shape.op != LineOp::lrn || is_staged) return std::min<int64_t>(inner, max_line_columns);
  const int64_t strips =
      round_up(ceil_div(inner, most_lrn_columns), axis.outer < 4 * sharing.threads ? sharing.threads : 1);
  return std::min(inner, round_up(ceil_div(inner, strips), max_line_columns));
}

}  // namespace

Lines::Lines(const LineShape& shape, const Fusion& fusion, const LineKnobs& knobs,
             const Microkernels& microkernels)
    : shape_(shape),
      knobs_(knobs),
      microkernels_(microkernels.of<RowwiseMicrokernels>().of(shape.op)),
      by_rows_(shape.axis.inner == 1 && microkernels_.rows != nullptr),
      microkernel_(by_rows_ ? microkernels_.rows : microkernels_.columns),
      before_(fusion.before, microkernels),
      after_(by_rows_ && microkernels_.affine ? without_affine_steps(fusion.after) : fusion.after,
             microkernels),
      output_length_(shape.axis.length) {
  const bool is_arg = shape.op == LineOp::arg_max || shape.op == LineOp::arg_min;
  if (is_arg || shape.op == LineOp::binarize) {
    output_length_ = is_arg ? 1 : output_length_ / 32;
    integer_bytes_ = size_of(fusion.after.output);
  }

  const bool stages_y = integer_bytes_ == 0 && !after_.is_plain();
  const int64_t fitting = staged_floats / std::max<int64_t>(shape.axis.length, 1);
  if (by_rows_) {
    block_lines_ = stages_y || !before_.is_plain() ? std::max<int64_t>(fitting, 1)
                                                   : std::max<int64_t>(shape.axis.outer, 1);
  } else {
    block_lines_ = strip_width(shape, knobs.sharing, stages_y || !before_.is_plain());
  }
  if (shape.axis.outer * shape.axis.inner == 0) return;
  const int64_t block_floats = block_lines_ * shape.axis.length;
  staged_x_ = workspace_.add(before_.is_plain() ? 0 : block_floats, knobs.sharing.threads);
  staged_y_ = workspace_.add(stages_y ? block_floats : 0, knobs.sharing.threads);
}

Program Lines::without_affine_steps(Program after) {
  const auto take = [&](Function function) -> std::optional<int> {
    if (after.steps.empty()) return std::nullopt;
    const Step& step = after.steps.front();
    const int input = step.arguments.back();
    if (step.function != function || step.arguments.front() != running_value || input == running_value)
      return std::nullopt;
    const TensorType& type = after.inputs[input];
    const auto sizes =
        std::span(std::ranges::find_if(type.shape, [](int64_t size) { return size != 1; }), type.shape.end());
    const bool is_one_line = type.elements() == shape_.axis.length &&
                             std::ranges::equal(sizes, std::span(after.shape).last(sizes.size()));
    if (!is_one_line || type.dtype != DType::f32) return std::nullopt;
    after.steps.erase(after.steps.begin());
    return input;
  };
  scale_ = take(Function::mul);
  if (scale_) shift_ = take(Function::add);
  return after;
}

void Lines::operator()(const Tensors& tensors) const {
  const AxisShape axis{tensors.extent(0, shape_.axis.outer), tensors.extent(1, shape_.axis.length),
                       shape_.axis.inner};
  if (axis.length == 0) return;
  const int64_t strips = by_rows_ ? 1 : ceil_div(axis.inner, block_lines_);
  parallel_for(knobs_.sharing, axis.outer * strips, [&](Range range) {
    for (int64_t item = range.begin; item < range.end; item += by_rows_ ? block_lines_ : 1) {
      const auto [outer, strip] = divide(item, strips);
      const int64_t column = strip * block_lines_;
      run_block(tensors, axis.length, outer, column,
                std::min(block_lines_, by_rows_ ? range.end - item : axis.inner - column), range.slot);
    }
  });
}

void Lines::run_block(const Tensors& tensors, int64_t length, int64_t outer, int64_t column, int64_t lines,
                      int64_t slot) const {
  const auto patch = [&](int64_t size) {
    const int64_t at = outer * size * shape_.axis.inner + column;
    return by_rows_ ? Patch{at, lines, size, size} : Patch{at, size, lines, shape_.axis.inner};
  };
  const Rows<const float> x = before_.read(tensors.inputs, patch(length), staged_x_.in(tensors, slot));
  const Patch output = patch(integer_bytes_ == 0 ? length : output_length_);
  const auto statistics = [&](size_t number) {
    return number < tensors.further_outputs.size()
               ? static_cast<float*>(tensors.further_outputs[number]) + outer
               : nullptr;
  };
  LineBlock block{.x = x.data,
                  .lines = lines,
                  .length = length,
                  .stride = x.stride,
                  .y_stride = output.stride,
                  .rows = knobs_.rows,
                  .unroll = knobs_.unroll,
                  .epsilon = static_cast<float>(shape_.epsilon),
                  .window = shape_.window,
                  .alpha = static_cast<float>(shape_.alpha),
                  .beta = static_cast<float>(shape_.beta),
                  .last_of_equals = shape_.last_of_equals,
                  .scale = scale_ ? static_cast<const float*>(tensors.inputs[*scale_]) : nullptr,
                  .shift = shift_ ? static_cast<const float*>(tensors.inputs[*shift_]) : nullptr,
                  .prefetch = knobs_.prefetch,
                  .means = statistics(0),
                  .inverse_deviations = statistics(1)};
  if (integer_bytes_ != 0) {
    block.integers = static_cast<std::byte*>(tensors.y) + output.at * integer_bytes_;
    microkernel_(block);
    return;
  }
  const Rows<float> y = after_.place(tensors.y, output, staged_y_.in(tensors, slot));
  block.y = y.data;
  block.y_stride = y.stride;
  microkernel_(block);
  after_.write(tensors.inputs, y.data, output, tensors.y);
}

}  // namespace temper::cpu
