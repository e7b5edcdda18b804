// Checks a caller's tensors against what a plan was made for. Nothing is allocated unless one is refused.
#pragma once

#include "core/tensor/dl_tensor.h"
#include "schedules/network/executable.h"

namespace temper::api {

using DlTensors = std::span<const DLTensor>;

// `role` is "input", "output" or "weight". A weight may be on the host, whatever the device.
void check_tensor(const DLTensor& tensor, const SizedType& type, DeviceKind device, std::string_view role,
                  std::string_view name);

void check_count(const DLTensor* tensors, size_t count, const Names& names, std::string_view role);

// The size that takes these inputs, which are checked against it.
NetworkSize checked_size(const Executable& executable, DlTensors inputs);

// With their types, that they share no memory with an input, each other or the workspace.
void check_outputs(const Executable& executable, NetworkSize size, DlTensors inputs, DlTensors outputs,
                   std::span<const std::byte> workspace);

}  // namespace temper::api
