// Checks a caller's tensors against what a plan was made for. Nothing is allocated unless one is refused.
#pragma once

#include "core/tensor/dl_tensor.h"
#include "schedules/network/network.h"

namespace temper::api {

using DlTensors = std::span<const DLTensor>;

// `role` is "input", "output" or "weight". A weight may be on the host, whatever the device.
void check_tensor(const DLTensor& tensor, const SizedType& type, DeviceKind device, std::string_view role,
                  std::string_view name);

void check_count(const DLTensor* tensors, size_t count, const Names& names, std::string_view role);

// Whether its shape can be read.
bool has_shape(const DLTensor& tensor);
std::string given_shape(const DLTensor& tensor);

// A call's tensors, whose types have been checked.
struct CallMemory {
  const Names& input_names;
  const Names& output_names;
  DlTensors inputs;
  DlTensors outputs;
  FunctionRef<int64_t(size_t)> input_bytes;
  FunctionRef<int64_t(size_t)> output_bytes;
  std::span<const std::byte> workspace;
};

// That no output shares memory with an input, another output or the workspace, nor an input with the
// workspace. `may_be_same` is asked of an output and an input that start at one address.
void check_overlaps(const CallMemory& call, FunctionRef<bool(size_t output, size_t input)> may_be_same);

}  // namespace temper::api
