// PyTorch's type promotion. A trace records the arguments' dtypes, but not the one that a call computes in.
#pragma once

#include "import/torch/arguments.h"

namespace temper::importer {

// What PyTorch promotes these arguments to, as torch.result_type has it.
DType promoted_dtype(const TorchArguments& args, std::initializer_list<size_t> arguments);

// For an op whose result is a float whatever its input is. PyTorch's default dtype is taken to be f32.
inline DType floating(DType dtype) { return is_float(dtype) ? dtype : DType::f32; }

// What a `dtype` argument asks for. Nothing if it is None, or the trace does not hold it.
std::optional<DType> dtype_argument(const TorchArguments& args, size_t i);

}  // namespace temper::importer
