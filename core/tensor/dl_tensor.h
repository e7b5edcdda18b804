// Converts between temper's types and DLPack's, and checks a caller's DLTensor against the type that a kernel
// was made for.
#pragma once

#include <dlpack/dlpack.h>

#include "core/tensor/tensor.h"

namespace temper {

DLDataType dl_dtype_of(DType dtype);
std::optional<DType> dtype_of(DLDataType dtype);

inline std::span<const int64_t> shape_of(const DLTensor& tensor) {
  return {tensor.shape, static_cast<size_t>(tensor.ndim)};
}

inline std::byte* data_of(const DLTensor& tensor) {
  return tensor.data == nullptr ? nullptr : static_cast<std::byte*>(tensor.data) + tensor.byte_offset;
}

// Pinned memory is the host's too, and managed memory a CUDA device's.
bool is_on(const DLTensor& tensor, DLDeviceType device);

// Few libraries have DLPack's 4-bit types, so a tensor of u8, in any shape, may hold the bytes of such a one.
bool is_packed_bytes(const DLTensor& tensor, DType dtype);

enum class Mismatch : uint8_t { none, dtype, shape, strides, data };

// What keeps a kernel for `type` from reading it. Strides that lead to no other element don't matter.
// `shape` stands in for the type's own, which must be empty only if it is.
Mismatch find_mismatch(const DLTensor& tensor, const TensorType& type, std::span<const int64_t> shape);

inline Mismatch find_mismatch(const DLTensor& tensor, const TensorType& type) {
  return find_mismatch(tensor, type, type.shape);
}

}  // namespace temper
