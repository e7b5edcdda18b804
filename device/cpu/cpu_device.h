// The host's processor as a Device. Its buffers lie between guard zones, so that a kernel's stray access is
// caught.
#pragma once

#include "device/device.h"

namespace temper::inline device {

// The next buffers of a device are to lie in this file, one after another. Two processes that ask for the
// same ones then have the same physical pages, and so the same luck in the caches.
struct SharedPages {
  int file = -1;
  size_t buffers = 0;
  int64_t offset = 0;
};

// While it is open, oneTBB uses at most `threads` threads in this process.
std::unique_ptr<Device> open_cpu_device(int threads, SharedPages* shared = nullptr);

}  // namespace temper::inline device
