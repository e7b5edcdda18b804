// NumPy's .npy files, format versions 1 to 3.
#pragma once

#include <cstddef>

#include "core/system/file.h"
#include "core/tensor/tensor.h"

namespace temper {

Shape read_npy_shape(const Path& path);

// Puts the elements where `type` has them. Rejects a file that does not hold exactly `type`.
void read_npy(const Path& path, const TensorType& type, std::byte* data);

void write_npy(const Path& path, const TensorType& type, const std::byte* data);

}  // namespace temper
