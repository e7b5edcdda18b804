#include "kernels/reference/quantized.h"

#include <algorithm>
#include <memory>
#include <vector>

#include "kernels/reference/conv.h"
#include "kernels/reference/matmul.h"

namespace temper::reference {
namespace {

float as_f32(double value) { return static_cast<float>(value); }

// The product as one of floats, which hold the integers less their zero points exactly.
class CenteredProduct {
 public:
  // Element i of the weights belongs to column i / w_column_stride % columns.
  CenteredProduct(const QuantizedProduct& product, std::span<const Input> inputs, int64_t x_elements,
                  int64_t w_elements, int64_t w_column_stride, int64_t columns)
      : product_(product), inputs_(inputs.begin(), inputs.end()), x_(x_elements), w_(w_elements) {
    const QuantizedInputs& at = product.inputs;
    if (product.x == DType::f32) {
      const DynamicQuantization found(inputs[0], x_elements);
      x_scale_ = found.scale;
      for (int64_t i = 0; i < x_elements; ++i)
        x_[i] = as_f32(found.quantized(inputs[0][i])) - found.zero_point;
    } else {
      x_scale_ = value(at.x_scale, 0);
      for (int64_t i = 0; i < x_elements; ++i) x_[i] = as_f32(inputs[0][i]) - value(at.x_zero_point, 0);
    }
    for (int64_t i = 0; i < w_elements; ++i) {
      const int64_t column = product.zero_point_per_column ? i / w_column_stride % columns : 0;
      w_[i] = as_f32(inputs[at.w][i]) - value(at.w_zero_point, column);
    }
  }

  Input x() const { return {x_.data()}; }
  Input w() const { return {w_.data()}; }

  Expected finish(double sum, int64_t column) const {
    if (std::isnan(sum)) return {sum, 0};  // An earlier stage's result is unknown.
    const QuantizedInputs& at = product_.inputs;
    const double bias = at.bias == no_input ? 0 : inputs_[at.bias][column];
    const bool adds_integer = product_.bias == DType::i32;
    sum = wrap_to(DType::i32, sum + (adds_integer ? bias : 0));
    if (product_.y == DType::i32) return {sum, 0};
    const float scale = x_scale_ * value(at.w_scale, product_.scale_per_column ? column : 0);
    if (product_.y == DType::f32) {
      const double start = adds_integer ? 0 : bias;
      return {sum * scale + start, std::abs(sum * scale) + std::abs(start)};
    }
    const float scaled = as_f32(sum) * (scale / value(at.y_scale, 0));
    const double rounded = std::isnan(scaled) ? -HUGE_VAL : std::nearbyint(scaled);
    return {round_to(product_.y, rounded + value(at.y_zero_point, 0)), 0};
  }

 private:
  float value(int input, int64_t index) const {
    return input == no_input ? 0 : as_f32(inputs_[input][index]);
  }

  QuantizedProduct product_;
  std::vector<Input> inputs_;
  std::vector<float> x_;
  std::vector<float> w_;
  float x_scale_;
};

int64_t operand_elements(const MatmulShape& shape, const MatmulOperand& operand, int64_t lines) {
  int64_t count = lines * shape.k;
  for (size_t axis = 0; axis < shape.batch.size(); ++axis)
    count *= operand.batch_strides[axis] == 0 ? 1 : shape.batch[axis];
  return count;
}

}  // namespace

DynamicQuantization::DynamicQuantization(const Input& x, int64_t elements) {
  float least = 0;
  float most = 0;
  for (int64_t i = 0; i < elements; ++i) {
    least = std::min(least, as_f32(x[i]));
    most = std::max(most, as_f32(x[i]));
  }
  if (most == least) return;
  scale = (most - least) / 255;
  zero_point = as_f32(quantized(-least));
}

double DynamicQuantization::quantized(double value) const {
  return round_to(DType::u8, std::nearbyint(as_f32(value) / scale) + zero_point);
}

Reference quantized_matmul(const MatmulShape& shape, const QuantizedProduct& product,
                           std::span<const Input> inputs) {
  const auto centered = std::make_shared<const CenteredProduct>(
      product, inputs, operand_elements(shape, shape.a, shape.m), operand_elements(shape, shape.b, shape.n),
      shape.b.line_stride, shape.n);
  return [centered, sums = matmul(shape, centered->x(), centered->w()), n = shape.n](int64_t index) {
    return centered->finish(sums(index).value, index % n);
  };
}

Reference quantized_conv(const ConvShape& shape, const QuantizedProduct& product,
                         std::span<const Input> inputs) {
  const int64_t filter = shape.group_inputs() * shape.taps();
  const auto centered = std::make_shared<const CenteredProduct>(
      product, inputs, shape.batch * shape.x.count * shape.input_pixels(), shape.y.count * filter, filter,
      shape.y.count);
  return [centered, shape, sums = conv(shape, std::array{centered->x(), centered->w()})](int64_t index) {
    const int64_t plane = index / shape.y.block / shape.output_pixels();
    return centered->finish(sums(index).value, plane * shape.y.block % shape.y.count + index % shape.y.block);
  };
}

}  // namespace temper::reference
