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

bool has_strides_of(const DLTensor& tensor, const TensorType& type) {
  int64_t contiguous = 1;
  for (size_t axis = type.shape.size(); axis-- > 0; contiguous *= tensor.shape[axis]) {
    const int64_t given = tensor.strides != nullptr ? tensor.strides[axis] : contiguous;
    if (tensor.shape[axis] > 1 && given != (type.strides.empty() ? contiguous : type.strides[axis]))
      return false;
  }
  return true;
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

Mismatch find_mismatch(const DLTensor& tensor, const TensorType& type, std::span<const int64_t> shape) {
  if (dtype_of(tensor.dtype) != type.dtype) return Mismatch::dtype;
  if (tensor.ndim != std::ssize(type.shape) || (tensor.ndim > 0 && tensor.shape == nullptr) ||
      !std::ranges::equal(shape_of(tensor), shape))
    return Mismatch::shape;
  if (type.elements() == 0) return Mismatch::none;
  if (!has_strides_of(tensor, type)) return Mismatch::strides;
  const auto address = reinterpret_cast<uintptr_t>(data_of(tensor));
  return address == 0 || address % size_of(type.dtype) != 0 ? Mismatch::data : Mismatch::none;
}

}  // namespace temper
