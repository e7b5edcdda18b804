// The type of a tensor, and its notation: SHAPE[:DTYPE][:LAYOUT][:QUANTIZATION], as in `128x768`, `scalar`,
// `1x56x56x64:f16:NHWC` or `4096x4096:i4:q1x32z`.
//
// The shape is always that of the memory, outermost axis first. A layout says what those axes mean, and a
// quantisation what the numbers stand for. So code that only moves, broadcasts or hands over elements needs
// to know of neither.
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

// Where an image has its channels. H and W stand for any number of spatial axes, from 1 to 3.
enum class TensorLayout : uint8_t {
  plain,           // NCHW, which is ONNX's order; and every tensor that is no image.
  channels_last,   // NHWC
  channel_blocks,  // NCHWc: N, C / c, H, W, and then a block of c channels.
};

// Each integer of a quantised tensor stands for (integer - zero point) * scale. The scales and zero points
// are data, so they are tensors of their own, which an op takes after this one. This says how they are
// shared.
struct Quantization {
  // How many elements along each axis share them; 0 for all. Of a matrix, 0x0 is per tensor, 1x0 is per row,
  // and 1x32 is in blocks of 32 along the rows.
  Shape block;
  bool has_zero_points = false;

  bool operator==(const Quantization&) const = default;
};

struct TensorType {
  Shape shape;
  DType dtype = DType::f32;
  Shape strides;  // Of a view, in elements. Empty if it is contiguous.
  TensorLayout layout = TensorLayout::plain;
  std::optional<Quantization> quantization;

  int64_t elements() const { return product(shape); }
  int64_t stored_elements() const;  // With the gaps of a view.
  int64_t bytes() const;
  Shape element_strides() const;
  TensorType stored() const { return {shape, dtype, strides}; }  // As plain numbers in memory.
  std::string text() const;
  bool operator==(const TensorType&) const = default;
};

// The shape of a quantised tensor's scales, as in ONNX: the number of blocks along each axis that is cut into
// blocks.
Shape scale_shape(const TensorType& quantized);

// Rejects a type with too many axes, or so large that offsets into it could overflow.
void check_size(const TensorType& type);

TensorType parse_tensor_type(std::string_view text);

}  // namespace temper
