// Dtypes, shapes, and their text: `128x768`, `4096x4096:bf16`, `scalar`.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "core/tensor/dtype.h"

namespace temper {

std::string_view name_of(DType dtype);

// NumPy's name for it, such as `<f4`.
std::string_view numpy_descr(DType dtype);

// Takes the usual aliases too: float32, fp32, float.
DType parse_dtype(std::string_view text);

using Shape = std::vector<int64_t>;

constexpr size_t max_rank = 8;

int64_t product(std::span<const int64_t> sizes);
std::string shape_text(const Shape& shape);

// NumPy's rule. Nothing if two sizes differ and neither is 1.
std::optional<Shape> broadcast(const Shape& left, const Shape& right);

// Element strides for reading a contiguous `from` as if it had the shape `to`: 0 along the repeated axes.
Shape broadcast_strides(const Shape& from, const Shape& to);

// The offset, under `strides`, of the element that is number `index` of `shape` in row-major order.
int64_t offset_of(int64_t index, std::span<const int64_t> shape, std::span<const int64_t> strides);

// A row-major tensor, without its data.
struct TensorType {
  Shape shape;
  DType dtype = DType::f32;
  Shape strides;  // Of a view, in elements. Empty if it is contiguous.

  int64_t elements() const { return product(shape); }
  int64_t stored_elements() const;  // With the gaps of a view.
  int64_t bytes() const { return stored_elements() * size_of(dtype); }
  Shape element_strides() const;
  std::string text() const;
  bool operator==(const TensorType&) const = default;
};

// Rejects a type with too many axes, or so large that offsets into it could overflow.
void check_size(const TensorType& type);

TensorType parse_tensor_type(std::string_view text);

}  // namespace temper
