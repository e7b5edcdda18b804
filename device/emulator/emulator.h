// A GPU on the CPU. It compiles the same text as the vendors' compilers do, with the host's C++ compiler, and
// runs it with every access checked. It says whether a kernel is right, and nothing of its speed.
#pragma once

#include "device/gpu/gpu.h"

namespace temper::emulate {

// Rejects if there is no `c++` to run.
std::unique_ptr<gpu::Compiler> host_compiler();

// It loads what `host_compiler` makes. One kernel runs at a time in a process.
std::unique_ptr<gpu::Driver> emulated_driver(const gpu::Traits& traits);

std::shared_ptr<const gpu::Gpu> emulated_gpu(const gpu::Traits& traits);

// Rejects a target that is not a GPU.
Target emulated(Target target);

}  // namespace temper::emulate
