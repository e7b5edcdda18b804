// Allocating, copying and launching on a target's device, for running plans. Checks use the guarded buffers
// of device/device.h instead.
#pragma once

#include <dlpack/dlpack.h>

#include "device/device.h"

namespace temper::inline device {

DLDevice dl_device_of(DeviceKind kind);

// Aligned for any tensor or workspace. It keeps a GPU open.
std::shared_ptr<std::byte> allocate_on(const Target& target, int64_t bytes);

// Each of these waits until the work is done, and rejects an index that a GPU's kernel found out of range.
// Either side of a copy may be on the host.
void copy_on(const Target& target, void* to, const void* from, int64_t bytes);
void run_on(const Target& target, FunctionRef<void(Stream)> call);

// temper copies in a stream of its own, which does not wait for the caller's. So before it reads a caller's
// tensor, it waits for all the work that this process has queued on the GPU.
void wait_for_device(const Target& target);

// `fill` writes that many bytes on the host.
void fill_on(const Target& target, std::byte* to, int64_t bytes, FunctionRef<void(std::byte*)> fill);

}  // namespace temper::inline device
