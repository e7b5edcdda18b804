#include "device/device_memory.h"

#include <algorithm>
#include <cstring>

#include "core/system/memory.h"
#include "device/gpu/gpu.h"

namespace temper::inline device {

DLDevice dl_device_of(DeviceKind kind) {
  if (kind == DeviceKind::cpu) return {kDLCPU, 0};
  return {kind == DeviceKind::cuda ? kDLCUDA : kDLROCM, 0};
}

std::shared_ptr<std::byte> allocate_on(const Target& target, int64_t bytes) {
  if (target.gpu) return gpu::allocate_shared(target.gpu->driver(), std::max<int64_t>(bytes, 1));
  const auto memory = std::make_shared<HostMemory>(bytes);
  return {memory, memory->data()};
}

void copy_on(const Target& target, void* to, const void* from, int64_t bytes) {
  if (bytes == 0) return;
  if (!target.gpu) return static_cast<void>(std::memcpy(to, from, bytes));
  run_on(target, [&](Stream) { target.gpu->driver()->copy(to, from, bytes); });
}

void run_on(const Target& target, FunctionRef<void(Stream)> call) {
  if (!target.gpu) return call(nullptr);
  const std::shared_ptr<gpu::Driver> driver = target.gpu->driver();
  call(driver->stream());
  driver->wait();
  gpu::report_bad_index(*driver);
}

void wait_for_device(const Target& target) {
  if (target.gpu) target.gpu->driver()->wait_for_device();
}

void fill_on(const Target& target, std::byte* to, int64_t bytes, FunctionRef<void(std::byte*)> fill) {
  if (!target.gpu) return fill(to);
  const HostMemory staged(bytes);
  fill(staged.data());
  copy_on(target, to, staged.data(), bytes);
}

}  // namespace temper::inline device
