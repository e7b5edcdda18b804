#include "core/tensor/dl_tensor.h"

#include <algorithm>

namespace temper {
namespace {

// DLPack has called it kDLBool since 0.8.
constexpr uint8_t dl_boolean = 6;

uint8_t dl_code_of(DType dtype) {
  if (dtype == DType::boolean) return dl_boolean;
  if (dtype == DType::bf16) return kDLBfloat;
  if (dtype == DType::u8 || dtype == DType::u32 || dtype == DType::u4) return kDLUInt;
  return is_integer(dtype) ? kDLInt : kDLFloat;
}

// No strides stand for contiguous ones.
bool is_strided_as(const DLTensor& tensor, const Shape& strides) {
  int64_t contiguous = 1;
  for (size_t axis = tensor.ndim; axis-- > 0; contiguous *= tensor.shape[axis]) {
    const int64_t given = tensor.strides != nullptr ? tensor.strides[axis] : contiguous;
    if (tensor.shape[axis] > 1 && given != (strides.empty() ? contiguous : strides[axis])) return false;
  }
  return true;
}

Mismatch find_mismatch_of_bytes(const DLTensor& tensor, const TensorType& type) {
  if (tensor.ndim < 0 || tensor.ndim > int{max_rank} || (tensor.ndim > 0 && tensor.shape == nullptr))
    return Mismatch::shape;
  int64_t bytes = 1;
  for (const int64_t size : shape_of(tensor)) {
    if (size < 0 || __builtin_mul_overflow(bytes, size, &bytes)) return Mismatch::shape;
  }
  if (bytes != type.bytes()) return Mismatch::shape;
  if (bytes == 0) return Mismatch::none;
  if (!is_strided_as(tensor, {})) return Mismatch::strides;
  return tensor.data == nullptr ? Mismatch::data : Mismatch::none;
}

}  // namespace

DLDataType dl_dtype_of(DType dtype) { return {dl_code_of(dtype), static_cast<uint8_t>(bits_of(dtype)), 1}; }

std::optional<DType> dtype_of(DLDataType dtype) {
  for (int number = 0; number <= static_cast<int>(DType::u4); ++number) {
    const DLDataType known = dl_dtype_of(static_cast<DType>(number));
    if (known.code == dtype.code && known.bits == dtype.bits && dtype.lanes == 1)
      return static_cast<DType>(number);
  }
  return std::nullopt;
}

bool is_on(const DLTensor& tensor, DLDeviceType device) {
  const DLDeviceType given = tensor.device.device_type;
  if (device == kDLCPU) return given == kDLCPU || given == kDLCUDAHost || given == kDLROCMHost;
  return tensor.device.device_id == 0 && (given == device || (device == kDLCUDA && given == kDLCUDAManaged));
}

bool is_packed_bytes(const DLTensor& tensor, DType dtype) {
  return bits_of(dtype) == 4 && dtype_of(tensor.dtype) == DType::u8;
}

Mismatch find_mismatch(const DLTensor& tensor, const TensorType& type, std::span<const int64_t> shape) {
  if (is_packed_bytes(tensor, type.dtype)) return find_mismatch_of_bytes(tensor, type);
  if (dtype_of(tensor.dtype) != type.dtype) return Mismatch::dtype;
  if (tensor.ndim != std::ssize(type.shape) || (tensor.ndim > 0 && tensor.shape == nullptr) ||
      !std::ranges::equal(shape_of(tensor), shape))
    return Mismatch::shape;
  if (type.elements() == 0) return Mismatch::none;
  if (!is_strided_as(tensor, type.strides)) return Mismatch::strides;
  const auto address = reinterpret_cast<uintptr_t>(data_of(tensor));
  const int64_t alignment = std::max<int64_t>(size_of(type.dtype), 1);
  return address == 0 || address % alignment != 0 ? Mismatch::data : Mismatch::none;
}

}  // namespace temper
