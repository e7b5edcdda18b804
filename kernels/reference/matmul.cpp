#include "kernels/reference/matmul.h"

#include <oneapi/tbb/parallel_for.h>

#include <bit>
#include <cmath>
#include <memory>

namespace temper::reference {
namespace {

// An operand whose lines are floats that lie in one piece. Walking down the columns of a large matrix for
// every output would take many times as long as copying it once.
class FloatLines {
 public:
  FloatLines(const MatmulShape& shape, const MatmulOperand& operand, int64_t lines, const Input& input)
      : data_(static_cast<const float*>(input.data)),
        batch_(shape.batch),
        batch_strides_(operand.batch_strides),
        stride_(operand.line_stride) {
    if (operand.depth_stride == 1 && input.dtype == DType::f32) return;
    Shape stored = batch_;
    for (size_t axis = 0; axis < stored.size(); ++axis) {
      if (batch_strides_[axis] == 0) stored[axis] = 1;
    }
    copy_ = std::make_shared<std::vector<float>>(product(stored) * lines * shape.k);
    for (int64_t matrix = 0; matrix < product(stored) && !copy_->empty(); ++matrix) {
      const int64_t from = offset_of(matrix, stored, batch_strides_);
      tbb::parallel_for(int64_t{0}, lines, [&](int64_t line) {
        float* to = copy_->data() + (matrix * lines + line) * shape.k;
        for (int64_t k = 0; k < shape.k; ++k)
          to[k] = static_cast<float>(input[from + line * stride_ + k * operand.depth_stride]);
      });
    }
    data_ = copy_->data();
    stride_ = shape.k;
    batch_strides_ = broadcast_strides(stored, batch_);
    for (int64_t& stride : batch_strides_) stride *= lines * shape.k;
  }

  const float* at(int64_t matrix, int64_t line) const {
    return data_ + offset_of(matrix, batch_, batch_strides_) + line * stride_;
  }

 private:
  const float* data_;
  Shape batch_;
  Shape batch_strides_;
  int64_t stride_;
  std::shared_ptr<std::vector<float>> copy_;
};

// Independent partial sums, which the compiler can put in vector registers.
Expected dot(const float* a, const float* b, int64_t length) {
  constexpr int ways = 8;
  std::array<double, ways> sums{};
  std::array<double, ways> scales{};
  const auto add = [&](int way, int64_t k) {
    const double term = static_cast<double>(a[k]) * b[k];
    sums[way] += term;
    scales[way] += std::abs(term);
  };
  int64_t k = 0;
  for (; k + ways <= length; k += ways) {
#pragma GCC unroll 1
    for (int way = 0; way < ways; ++way) add(way, k + way);
  }
  for (; k < length; ++k) add(0, k);

  Expected total;
  for (int way = 0; way < ways; ++way) total = {total.value + sums[way], total.scale + scales[way]};
  return with_rounding_growth(total, static_cast<double>(length));
}

// Equal bits count 1, and different ones -1.
Reference bit_product(const MatmulShape& shape, const Input& a, const Input& b) {
  return [shape, a, b](int64_t index) {
    double sum = 0;
    for (int64_t k = 0; k < shape.k; ++k) {
      const auto different = static_cast<uint32_t>(a[index / shape.n * shape.k + k]) ^
                             static_cast<uint32_t>(b[index % shape.n * shape.k + k]);
      sum += 32 - 2 * std::popcount(different);
    }
    return Expected{sum, 0};
  };
}

}  // namespace

Reference matmul(const MatmulShape& shape, const Input& a, const Input& b) {
  if (shape.product == Product::bits) return bit_product(shape, a, b);
  return [shape, rows = FloatLines(shape, shape.a, shape.m, a),
          columns = FloatLines(shape, shape.b, shape.n, b)](int64_t index) {
    const int64_t matrix = index / shape.n / shape.m;
    return dot(rows.at(matrix, index / shape.n % shape.m), columns.at(matrix, index % shape.n), shape.k);
  };
}

}  // namespace temper::reference
