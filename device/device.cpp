#include "device/device.h"

#include "core/error.h"
#include "core/system/host.h"
#include "device/cpu/cpu_device.h"
#include "device/gpu/gpu.h"

namespace temper::inline device {

std::string DeviceId::text() const { return fmt::format("{}, {} {}", model, kind, arch); }

DeviceId identify(const Target& target) {
  if (target.gpu) {
    const std::string& arch = target.gpu->traits().arch;
    if (target.gpu->parts().is_emulated) return {target.kind, "emulator", arch};
    const auto here = gpu::find_device(target.device);
    return {target.kind, here && here->arch == arch ? here->model : "no device", arch};
  }
  const std::string arch = target.options.has("isa") ? target.options.word("isa") : host::architecture();
  return {target.kind, host::cpu_model(), arch};
}

void check_runs_here(const Target& target) {
  if (!target.options.has("isa")) return;
  Names needed{target.options.word("isa")};
  for (const char* extension : {"vnni", "bf16"}) {
    if (target.options.flag(extension)) needed.push_back(needed.front() + "_" + extension);
  }
  for (const std::string& isa : needed) {
    if (host::supports(isa)) continue;
    reject("this processor, {}, can't run {}; leave --target out to get the best that it can run",
           host::cpu_model(), isa);
  }
}

std::unique_ptr<Device> open_device(const Target& target) {
  if (target.gpu) return gpu::open_gpu_device(target.gpu);
  check_runs_here(target);
  return open_cpu_device(target.threads);
}

}  // namespace temper::inline device
