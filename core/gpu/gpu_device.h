#pragma once

#include "core/gpu/gpu.h"

namespace temper::gpu {

std::unique_ptr<Device> open_gpu_device(std::shared_ptr<const Gpu> gpu);

}  // namespace temper::gpu
