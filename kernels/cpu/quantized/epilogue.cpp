#include "kernels/cpu/quantized/epilogue.h"

#include <algorithm>
#include <bit>
#include <cfloat>
#include <cmath>

namespace temper::cpu {
namespace {

float scale_or_one(Inputs inputs, int input) {
  return input == no_input ? 1 : *static_cast<const float*>(inputs[input]);
}

// So that 0 stays 0 under a subnormal scale.
float finite_inverse(float scale) { return std::clamp(1 / scale, -FLT_MAX, FLT_MAX); }

// Gives up the last bits, so that the product with `rounding_addend` is exact.
float fit_for_addend(float scale) {
  return std::bit_cast<float>((std::bit_cast<uint32_t>(std::clamp(scale, -0x1p100F, 0x1p100F)) + 2) & ~3U);
}

template <class Element>
const Element* operand_if(bool is_wanted, Inputs inputs, int input) {
  return is_wanted && input != no_input ? static_cast<const Element*>(inputs[input]) : nullptr;
}

}  // namespace

ByteEpilogue::ByteEpilogue(const ByteProduct& product, int64_t columns, int64_t depth, bool is_in_order)
    : operands_(product.operands),
      x_flip_(product.x_flip()),
      w_flip_(product.w_flip()),
      columns_(columns),
      depth_(depth),
      rest_(product.fusion.after) {
  using First = FinishKind::First;
  const bool is_quantized = size_of(operands_.y) == 1;
  if (rest_.steps.empty() && operands_.y == DType::i32) {
    kind_.first = First::stores_sums;
  } else if (rest_.steps.empty() && is_quantized && is_in_order) {
    kind_ = {.first = First::requantizes, .stores_bytes = true};
    quantized_.zero_point = operands_.inputs.y_zero_point;
  } else {
    kind_.first = is_quantized ? First::rounds : First::scales;
    rounded_.zero_point = operands_.inputs.y_zero_point;
    take_steps(is_in_order);
  }
  if (kind_.stores_bytes || kind_.first == First::stores_sums) rest_.output = DType::f32;
}

void ByteEpilogue::take_steps(bool is_in_order) {
  std::vector<Step>& steps = rest_.steps;
  const auto is_next = [&](Function function) {
    return !steps.empty() && steps.front().function == function &&
           steps.front().arguments[0] == running_value &&
           std::ranges::count(steps.front().arguments, running_value) == 1;
  };
  const auto type_of = [&](size_t argument) { return rest_.inputs[steps.front().arguments[argument]]; };
  const auto is_whole = [&](size_t argument) {
    return is_in_order && type_of(argument).elements() == product(rest_.shape);
  };
  // Takes the step if its arguments from that one on are an f32 scale, and perhaps a zero point, for all.
  const auto take_with_scaling = [&](size_t first, Scaling& scaling) {
    const std::vector<int>& arguments = steps.front().arguments;
    if (type_of(first).dtype != DType::f32 || type_of(first).elements() != 1) return false;
    const bool has_zero_point = first + 1 < arguments.size();
    if (has_zero_point && (size_of(type_of(first + 1).dtype) != 1 || type_of(first + 1).elements() != 1))
      return false;
    scaling = {arguments[first], has_zero_point ? arguments[first + 1] : no_input};
    steps.erase(steps.begin());
    return true;
  };

  if (kind_.first == FinishKind::First::scales && steps.size() > 1 && is_next(Function::quantize) &&
      take_with_scaling(1, rounded_))
    kind_.first = FinishKind::First::rounds;
  if (kind_.first == FinishKind::First::rounds && (is_next(Function::dequantize) || is_next(Function::mul)))
    take_with_scaling(1, dequantized_);
  if (is_next(Function::add) && is_whole(1) && type_of(1).dtype == DType::f32) {
    kind_.residual = ResidualKind::floats;
    residual_ = steps.front().arguments[1];
    steps.erase(steps.begin());
  } else if (is_next(Function::add_quantized) && is_whole(1)) {
    residual_ = steps.front().arguments[1];
    if (take_with_scaling(2, residual_scaling_)) kind_.residual = ResidualKind::bytes;
  }
  if (is_next(Function::relu) || is_next(Function::clip)) {
    const Step& step = steps.front();
    low_ = step.function == Function::relu ? 0 : static_cast<float>(step.alpha);
    if (step.function == Function::clip) high_ = static_cast<float>(step.beta);
    low_ = std::min(low_, high_);
    steps.erase(steps.begin());
  }
  if (is_in_order && steps.size() == 1 && is_next(Function::quantize) && type_of(2).dtype == rest_.output)
    kind_.stores_bytes = take_with_scaling(1, quantized_);
}

uint8_t ByteEpilogue::flip_of(int input) const {
  return input != no_input && rest_.inputs[input].dtype == DType::i8 ? top_bit : 0;
}

int32_t ByteEpilogue::integer(Inputs inputs, int input) const {
  if (input == no_input) return 0;
  return (*static_cast<const uint8_t*>(inputs[input]) ^ flip_of(input)) - flip_of(input);
}

ProductTerms ByteEpilogue::terms(Inputs inputs, std::optional<DynamicScale> dynamic) const {
  const QuantizedInputs& at = operands_.inputs;
  const bool zero_points_differ = operands_.zero_point_per_column;
  const ColumnOperands columns{
      .scales = operand_if<float>(operands_.scale_per_column, inputs, at.w_scale),
      .zero_points = operand_if<uint8_t>(zero_points_differ, inputs, at.w_zero_point),
      .integer_bias = operand_if<int32_t>(operands_.bias == DType::i32, inputs, at.bias),
      .real_bias = operand_if<float>(operands_.bias == DType::f32, inputs, at.bias),
      .scale = operands_.scale_per_column ? 1 : scale_or_one(inputs, at.w_scale),
      .zero_point = zero_points_differ ? 0 : integer(inputs, at.w_zero_point) - w_flip_,
      .w_flip = w_flip_,
      .x_scale = dynamic ? dynamic->scale : scale_or_one(inputs, at.x_scale),
      .y_scale = scale_or_one(inputs, at.y_scale),
      .x_zero_point = static_cast<uint32_t>(dynamic ? static_cast<int32_t>(dynamic->zero_point)
                                                    : integer(inputs, at.x_zero_point) + x_flip_),
      .depth = static_cast<uint32_t>(depth_)};
  uint8_t differences = 0;
  for (int64_t i = 0; zero_points_differ && i < columns_; ++i)
    differences |= columns.zero_points[i] ^ w_flip_;
  return {columns, finish_terms(inputs), differences != 0 || columns.zero_point != 0};
}

FinishTerms ByteEpilogue::finish_terms(Inputs inputs) const {
  const int own = rounded_.zero_point;
  const auto least = static_cast<float>(-flip_of(own) - integer(inputs, own));
  const int residual = residual_scaling_.zero_point;
  const float y_scale = scale_or_one(inputs, quantized_.scale);
  FinishTerms terms{
      .is_real = rounded_.scale != no_input,
      .first_inverse_scale = finite_inverse(scale_or_one(inputs, rounded_.scale)),
      .least = least,
      .most = least + UINT8_MAX,
      .shift = static_cast<float>(integer(inputs, own) - integer(inputs, dequantized_.zero_point)),
      .scale = scale_or_one(inputs, dequantized_.scale),
      .residual_zero_point = static_cast<float>(integer(inputs, residual) + flip_of(residual)),
      .residual_scale = scale_or_one(inputs, residual_scaling_.scale),
      .low = low_,
      .high = high_,
      .inverse_scale = finite_inverse(y_scale),
      .zero_point = integer(inputs, quantized_.zero_point) + flip_of(quantized_.zero_point),
      .residual_flip = flip_of(residual),
      .y_flip = flip_of(quantized_.zero_point)};
  if (kind_.first != FinishKind::First::rounds || !kind_.stores_bytes) return terms;
  terms.scale = fit_for_addend(terms.scale / y_scale);
  terms.residual_scale /= y_scale;
  terms.low = std::min(low_ / y_scale, high_ / y_scale);
  terms.high = std::max(low_ / y_scale, high_ / y_scale);
  const bool is_bounded = kind_.residual != ResidualKind::floats &&
                          std::abs(terms.scale) + std::abs(terms.residual_scale) < 0x1p20F;
  if (!is_bounded || terms.low > UINT8_MAX) terms.high = std::min(terms.high, float{UINT8_MAX});
  // Saturation does what a relu would, if 0 is the lowest value.
  if (terms.low <= static_cast<float>(-terms.zero_point)) terms.low = -HUGE_VALF;
  return terms;
}

SumPlace ByteEpilogue::place(const Tensors& tensors, int64_t at, float* floats, int64_t stride) const {
  const bool has_residual = kind_.residual != ResidualKind::none;
  return {.y = floats != nullptr ? static_cast<void*>(floats)
                                 : static_cast<std::byte*>(tensors.y) + at * result_bytes(),
          .y_stride = floats != nullptr ? stride : columns_,
          .residual = has_residual
                          ? static_cast<const std::byte*>(tensors.inputs[residual_]) + at * residual_bytes()
                          : nullptr,
          .residual_stride = columns_};
}

SumPlace ByteEpilogue::moved(SumPlace place, int64_t columns) const {
  place.y = static_cast<std::byte*>(place.y) + columns * result_bytes();
  if (place.residual != nullptr)
    place.residual = static_cast<const std::byte*>(place.residual) + columns * residual_bytes();
  return place;
}

}  // namespace temper::cpu
