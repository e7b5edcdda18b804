// The arithmetic of core/tensor/tensor.h. It needs no other library, since exported projects compile it too.
#include <array>
#include <functional>
#include <numeric>

#include "core/arithmetic.h"
#include "core/tensor/tensor.h"

namespace temper {

int64_t bits_of(DType dtype) {
  // In the enumerators' order.
  static constexpr std::array<int64_t, 12> bits{32, 64, 16, 16, 8, 8, 32, 64, 32, 8, 4, 4};
  return bits[static_cast<size_t>(dtype)];
}

int64_t size_of(DType dtype) { return bits_of(dtype) >> 3; }

bool is_float(DType dtype) { return dtype <= DType::bf16; }
bool is_integer(DType dtype) { return !is_float(dtype) && dtype != DType::boolean; }

int64_t product(std::span<const int64_t> sizes) {
  return std::accumulate(sizes.begin(), sizes.end(), int64_t{1}, std::multiplies<>());
}

std::optional<Shape> broadcast(const Shape& left, const Shape& right) {
  const bool left_longer = left.size() >= right.size();
  Shape result = left_longer ? left : right;
  const Shape& shorter = left_longer ? right : left;
  for (size_t i = 0; i < shorter.size(); ++i) {
    int64_t& size = result[result.size() - shorter.size() + i];
    if (size == 1) size = shorter[i];
    if (shorter[i] != size && shorter[i] != 1) return std::nullopt;
  }
  return result;
}

Shape broadcast_strides(const Shape& from, const Shape& to) {
  Shape strides(to.size(), 0);
  int64_t stride = 1;
  for (size_t back = 1; back <= from.size(); ++back) {
    const int64_t size = from[from.size() - back];
    if (size != 1) strides[to.size() - back] = stride;
    stride *= size;
  }
  return strides;
}

int64_t offset_of(int64_t index, std::span<const int64_t> shape, std::span<const int64_t> strides) {
  int64_t offset = 0;
  for (size_t axis = shape.size(); axis-- > 0 && index != 0;) {
    const Division place = divide(index, shape[axis]);
    offset += place.remainder * strides[axis];
    index = place.quotient;
  }
  return offset;
}

int64_t TensorType::stored_elements() const {
  const int64_t count = elements();
  return strides.empty() || count == 0 ? count : offset_of(count - 1, shape, strides) + 1;
}

int64_t TensorType::bytes() const {
  const int64_t bits = bits_of(dtype);
  return bits < 8 ? ceil_div(stored_elements(), 8 / bits) : stored_elements() * (bits / 8);
}

Shape TensorType::element_strides() const {
  if (!strides.empty()) return strides;
  Shape result(shape.size());
  for (size_t axis = 0; axis < shape.size(); ++axis)
    result[axis] = product(std::span(shape).subspan(axis + 1));
  return result;
}

}  // namespace temper
