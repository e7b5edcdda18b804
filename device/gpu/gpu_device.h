// A GPU as a Device: guarded buffers in its memory, and calls that are timed by its own clock.
#pragma once

#include "device/gpu/gpu.h"

namespace temper::gpu {

// The kernel that holds the stream before a timing, empties the cache before a cold one, and with nothing to
// do separates timed calls.
extern const std::string_view hold_source;

std::unique_ptr<Device> open_gpu_device(std::shared_ptr<const Gpu> gpu);

}  // namespace temper::gpu
