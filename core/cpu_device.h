#pragma once

#include "core/device.h"

namespace temper {

// While it is open, oneTBB uses at most `threads` threads in this process.
std::unique_ptr<Device> open_cpu_device(int threads);

}  // namespace temper
