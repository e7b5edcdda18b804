#include "core/tensor/tensor.h"

#include <algorithm>
#include <array>

#include "core/arithmetic.h"
#include "core/error.h"
#include "core/tensor/layout.h"
#include "core/text.h"

namespace temper {
namespace {

struct DTypeFacts {
  std::string_view name;
  std::string_view numpy;
  std::array<std::string_view, 3> aliases;
};

// In the order of the enumerators.
constexpr std::array<DTypeFacts, 12> dtypes{{{"f32", "<f4", {"float32", "fp32", "float"}},
                                             {"f64", "<f8", {"float64", "fp64", "double"}},
                                             {"f16", "<f2", {"float16", "fp16", "half"}},
                                             {"bf16", "<u2", {"bfloat16"}},
                                             {"i8", "|i1", {"int8", "s8"}},
                                             {"u8", "|u1", {"uint8"}},
                                             {"i32", "<i4", {"int32", "s32"}},
                                             {"i64", "<i8", {"int64", "s64"}},
                                             {"u32", "<u4", {"uint32"}},
                                             {"bool", "|b1", {"boolean"}},
                                             {"i4", "|u1", {"int4", "s4"}},
                                             {"u4", "|u1", {"uint4"}}}};

// Leaves room in 64 bits for a kernel to pad a tensor, or to add a few sizes together.
constexpr int max_bytes_log2 = 60;

const DTypeFacts& facts(DType dtype) { return dtypes.at(static_cast<size_t>(dtype)); }

Shape parse_shape(const std::string& text) {
  if (lower(text) == "scalar") return {};
  Shape shape;
  for (const std::string& size : split(text, "xX")) {
    if (size.empty() || size.find_first_not_of("0123456789") != std::string::npos) {
      reject("{} is not a shape: sizes are whole numbers from 0 up, joined by x, as in 128x768", quote(text));
    }
    const auto value = to_integer(size);
    if (!value) reject("size {} overflows 64 bits", quote(size));
    shape.push_back(*value);
  }
  return shape;
}

// And not a dtype of PyTorch's, such as qint8.
bool is_quantization(const std::string& text) {
  return lower(text).starts_with('q') && lower(text).find("int") == std::string::npos;
}

// `q1x32`, or with zero points `q1x32z`.
Quantization parse_quantization(const std::string& text, const TensorType& type) {
  const bool has_zero_points = text.ends_with('z');
  const Shape block = parse_shape(text.substr(1, text.size() - (has_zero_points ? 2 : 1)));
  if (!is_integer(type.dtype))
    reject("{} can't be quantised, since its elements are not integers", type.text());
  if (block.size() != type.shape.size())
    reject("{} must have a block size for each axis of {}, or 0 for the whole axis", quote(text),
           type.text());
  return {block, has_zero_points};
}

}  // namespace

std::string_view name_of(DType dtype) { return facts(dtype).name; }
std::string_view numpy_descr(DType dtype) { return facts(dtype).numpy; }

DType parse_dtype(std::string_view text) {
  const std::string name = lower(text);
  Names known = names_of(dtypes);
  for (size_t i = 0; i < dtypes.size(); ++i) {
    if (name == dtypes[i].name) return static_cast<DType>(i);
    for (const std::string_view alias : dtypes[i].aliases) {
      if (alias.empty()) continue;
      if (name == alias) return static_cast<DType>(i);
      known.emplace_back(alias);
    }
  }
  reject("{}", unknown_name("dtype", text, known));
}

std::string shape_text(const Shape& shape) {
  std::string text;
  for (const int64_t size : shape) text += (text.empty() ? "" : "x") + std::to_string(size);
  return shape.empty() ? "scalar" : text;
}

std::string TensorType::text() const {
  std::string text = shape_text(shape);
  if (dtype != DType::f32) text += fmt::format(":{}", name_of(dtype));
  if (layout != TensorLayout::plain) text += ":" + name_of(layout);
  if (quantization)
    text += ":q" + shape_text(quantization->block) + (quantization->has_zero_points ? "z" : "");
  return text;
}

Shape scale_shape(const TensorType& quantized) {
  const Shape& block = quantized.quantization.value().block;
  Shape shape;
  for (size_t axis = 0; axis < block.size(); ++axis) {
    const int64_t size = quantized.shape[axis];
    if (block[axis] != 0) shape.push_back(ceil_div(size, std::clamp<int64_t>(size, 1, block[axis])));
  }
  return shape;
}

void check_size(const TensorType& type) {
  if (type.shape.size() > max_rank) {
    reject("shape {} has {} axes; the limit is {}", quote(type.text()), type.shape.size(), max_rank);
  }
  // A zero is passed over, since strides are products of the other sizes.
  int64_t bytes = std::max<int64_t>(size_of(type.dtype), 1);
  for (const int64_t size : type.shape) {
    if (__builtin_mul_overflow(bytes, std::max<int64_t>(size, 1), &bytes) || bytes >> max_bytes_log2 != 0) {
      reject("the size of {} overflows: a tensor must be under 2^{} bytes", type.text(), max_bytes_log2);
    }
  }
}

TensorType parse_tensor_type(std::string_view text) {
  const size_t colon = text.find(':');
  TensorType type{.shape = parse_shape(std::string(text.substr(0, colon)))};
  const Names parts = colon == std::string_view::npos ? Names() : split(text.substr(colon + 1), ":");
  auto part = parts.begin();
  if (part != parts.end() && !find_layout(*part) && !is_quantization(*part))
    type.dtype = parse_dtype(*part++);
  if (const auto layout = part != parts.end() ? find_layout(*part) : std::nullopt) {
    type.layout = *layout;
    ++part;
  }
  if (part != parts.end() && is_quantization(*part))
    type.quantization = parse_quantization(lower(*part++), type);
  if (part != parts.end()) {
    reject(
        "{} has {}, but after a shape come a dtype, a layout ({}) and a quantisation such as q1x32, in that "
        "order",
        quote(text), quote(*part), join(layout_names()));
  }
  check_size(type);
  return type;
}

}  // namespace temper
