#include "kernels/reference/quantized.h"

#include <algorithm>
#include <memory>
#include <vector>

#include "kernels/reference/conv.h"
#include "kernels/reference/matmul.h"

namespace temper::reference {
namespace {

float as_f32(double value) { return static_cast<float>(value); }

// A NaN becomes 0.
float saturated_u8(float value) { return value > 0 ? std::min(value, 255.0F) : 0; }

// An operand's integers less their zero points, as floats, which hold them exactly.
struct CenteredOperand {
  std::vector<float> values;
  std::vector<float> jumps;  // Empty if every one is 0.

  void set_jump(int64_t index, double jump) {
    if (jump == 0) return;
    jumps.resize(values.size());
    jumps[index] = as_f32(jump);
  }
};

// The zero points take turns, each for a run of that many elements.
CenteredOperand centered_integers(const Input& input, int64_t elements, std::span<const float> zero_points,
                                  int64_t run) {
  CenteredOperand operand{std::vector<float>(elements)};
  const auto center = [&](const auto& integers) {
    size_t turn = 0;
    for (int64_t start = 0; start < elements; start += run) {
      for (int64_t i = start; i < start + run; ++i)
        operand.values[i] = static_cast<float>(integers[i]) - zero_points[turn];
      if (++turn == zero_points.size()) turn = 0;
    }
  };
  // A model's weights are read for every case, so bytes take a short cut.
  if (input.dtype == DType::u8) {
    center(static_cast<const uint8_t*>(input.data));
  } else if (input.dtype == DType::i8) {
    center(static_cast<const int8_t*>(input.data));
  } else {
    center(input);
  }
  for (int64_t i = 0; input.errors != nullptr && i < elements; ++i)
    operand.set_jump(i, std::floor(input.error(i)));
  return operand;
}

// Where the operands' elements are. Element i of the weights belongs to column i / column_run % columns.
struct OperandSizes {
  int64_t x_elements;
  int64_t w_elements;
  int64_t column_run;
  int64_t columns;
};

// A quantised product as one of floats. `sums` makes the reference of that from x and w.
class CenteredProduct {
 public:
  CenteredProduct(const QuantizedProduct& product, std::span<const Input> inputs, const OperandSizes& sizes,
                  const std::function<Reference(const Input&, const Input&)>& sums)
      : product_(product), inputs_(inputs.begin(), inputs.end()) {
    const QuantizedInputs& at = product.inputs;
    center_x(sizes.x_elements);
    std::vector<float> zero_points(product.zero_point_per_column ? sizes.columns : 1);
    for (int64_t i = 0; i < std::ssize(zero_points); ++i) zero_points[i] = value(at.w_zero_point, i);
    w_ = centered_integers(inputs[at.w], sizes.w_elements, zero_points, sizes.column_run);
    sums_ = sums({x_.values.data()}, {w_.values.data()});
    if (x_.jumps.empty() && w_.jumps.empty()) return;
    // Only one operand can come from an earlier stage. Its jumps meet the sizes of the other's elements.
    CenteredOperand& certain = x_.jumps.empty() ? x_ : w_;
    for (const float element : certain.values) certain.jumps.push_back(std::abs(element));
    sum_jumps_ = sums({x_.jumps.data()}, {w_.jumps.data()});
  }

  Expected operator()(int64_t index, int64_t column) const {
    const double sum = sums_(index).value;
    Expected result = finish(sum, x_scale_.value, column);
    if (!sum_jumps_ && x_scale_.jump == 0) return result;
    const Expected jumps = sum_jumps_ ? sum_jumps_(index) : Expected{};
    if (!std::isfinite(jumps.scale + x_scale_.jump)) return {result.value, 0, HUGE_VAL};
    for (const double moved : {sum - jumps.value, sum + jumps.value}) {
      for (const double scale : {x_scale_.value - x_scale_.jump, x_scale_.value + x_scale_.jump})
        result.jump = std::fmax(result.jump, std::abs(finish(moved, scale, column).value - result.value));
    }
    return result;
  }

 private:
  float value(int input, int64_t index) const {
    return input == no_input ? 0 : as_f32(inputs_[input][index]);
  }

  void center_x(int64_t elements) {
    if (product_.x != DType::f32) {
      x_scale_.value = value(product_.inputs.x_scale, 0);
      x_ = centered_integers(inputs_[0], elements, std::array{value(product_.inputs.x_zero_point, 0)},
                             elements);
      return;
    }
    const DynamicQuantization quantization(inputs_[0], elements);
    x_scale_ = quantization.scale();
    x_.values.resize(elements);
    for (int64_t i = 0; i < elements; ++i) {
      const Expected element = quantization.centered(i);
      x_.values[i] = as_f32(element.value);
      x_.set_jump(i, element.jump);
    }
  }

  Expected finish(double sum, double x_scale, int64_t column) const {
    if (std::isnan(sum)) return {sum, 0};  // An earlier stage's result is unknown.
    const QuantizedInputs& at = product_.inputs;
    const double bias = at.bias == no_input ? 0 : inputs_[at.bias][column];
    const bool adds_integer = product_.bias == DType::i32;
    sum = wrap_to(DType::i32, sum + (adds_integer ? bias : 0));
    if (product_.y == DType::i32) return {sum, 0};
    const float scale = as_f32(x_scale) * value(at.w_scale, product_.scale_per_column ? column : 0);
    if (product_.y == DType::f32) {
      const double start = adds_integer ? 0 : bias;
      return {sum * scale + start, std::abs(sum * scale) + std::abs(start)};
    }
    const float scaled = as_f32(sum) * (scale / value(at.y_scale, 0));
    const double rounded = std::isnan(scaled) ? -HUGE_VAL : std::nearbyint(scaled);
    return {round_to(product_.y, rounded + value(at.y_zero_point, 0)), 0};
  }

  QuantizedProduct product_;
  std::vector<Input> inputs_;
  CenteredOperand x_;
  CenteredOperand w_;
  Expected x_scale_;
  Reference sums_;
  Reference sum_jumps_;  // Empty if no element can jump.
};

int64_t operand_elements(const MatmulShape& shape, const MatmulOperand& operand, int64_t lines) {
  int64_t count = lines * shape.k;
  for (size_t axis = 0; axis < shape.batch.size(); ++axis)
    count *= operand.batch_strides[axis] == 0 ? 1 : shape.batch[axis];
  return count;
}

}  // namespace

DynamicQuantization::DynamicQuantization(Input x, int64_t elements) : x_(std::move(x)) {
  Uncertain least;
  Uncertain most;
  for (int64_t i = 0; i < elements; ++i) {
    const auto [value, low, high] = element(i);
    least = {std::min(least.value, value), std::min(least.low, low), std::min(least.high, high)};
    most = {std::max(most.value, value), std::max(most.low, low), std::max(most.high, high)};
    is_promised_ = is_promised_ && !std::isnan(value);
  }
  if (most.high == least.low) return;
  scale_ = {most.value == least.value ? 1 : (most.value - least.value) / 255, (most.low - least.high) / 255,
            (most.high - least.low) / 255};
  is_promised_ = is_promised_ && std::isnormal(scale_.low) && std::isnormal(scale_.high);
  const Uncertain below = steps({-least.value, -least.high, -least.low});
  zero_point_ = {saturated_u8(below.value), saturated_u8(below.low), saturated_u8(below.high)};
}

Expected DynamicQuantization::scale() const { return expected(scale_); }

Expected DynamicQuantization::zero_point() const { return expected(zero_point_); }

Expected DynamicQuantization::quantized(int64_t index) const {
  const auto [value, low, high] = steps(element(index));
  return expected({saturated_u8(value + zero_point_.value), saturated_u8(low + zero_point_.low),
                   saturated_u8(high + zero_point_.high)});
}

// The zero point only moves the ends at which it saturates, and a greater one moves them down.
Expected DynamicQuantization::centered(int64_t index) const {
  const auto [value, low, high] = steps(element(index));
  const auto within = [](float count, float zero) { return saturated_u8(count + zero) - zero; };
  return expected(
      {within(value, zero_point_.value), within(low, zero_point_.high), within(high, zero_point_.low)});
}

DynamicQuantization::Uncertain DynamicQuantization::element(int64_t index) const {
  const double value = x_[index];
  return {as_f32(value), as_f32(value - x_.error(index)), as_f32(value + x_.error(index))};
}

DynamicQuantization::Uncertain DynamicQuantization::steps(Uncertain number) const {
  const float rounded = std::nearbyint(number.value / scale_.value);
  if (x_.errors == nullptr) return {rounded, rounded, rounded};
  return {rounded, std::nearbyint(std::min(number.low / scale_.low, number.low / scale_.high)),
          std::nearbyint(std::max(number.high / scale_.low, number.high / scale_.high))};
}

Expected DynamicQuantization::expected(Uncertain number) const {
  const double value = number.value;
  return {value, 0, is_promised_ ? std::max(value - number.low, number.high - value) : HUGE_VAL};
}

Reference quantized_matmul(const MatmulShape& shape, const QuantizedProduct& product,
                           std::span<const Input> inputs) {
  const OperandSizes sizes{operand_elements(shape, shape.a, shape.m),
                           operand_elements(shape, shape.b, shape.n), shape.b.line_stride, shape.n};
  const auto centered = std::make_shared<const CenteredProduct>(
      product, inputs, sizes, [&](const Input& x, const Input& w) { return matmul(shape, x, w); });
  return [centered, n = shape.n](int64_t index) { return (*centered)(index, index % n); };
}

Reference quantized_conv(const ConvShape& shape, const QuantizedProduct& product,
                         std::span<const Input> inputs) {
  const int64_t filter = shape.group_inputs() * shape.taps();
  const OperandSizes sizes{shape.batch * shape.x.count * shape.input_pixels(), shape.y.count * filter, filter,
                           shape.y.count};
  const auto centered = std::make_shared<const CenteredProduct>(
      product, inputs, sizes, [&](const Input& x, const Input& w) { return conv(shape, std::array{x, w}); });
  return [centered, shape](int64_t index) {
    const int64_t plane = index / shape.y.block / shape.output_pixels();
    return (*centered)(index, plane * shape.y.block % shape.y.count + index % shape.y.block);
  };
}

}  // namespace temper::reference
