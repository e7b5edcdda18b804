#include "tuner/measure/ceilings.h"

#include <algorithm>

#include "kernels/cpu/parallel.h"
#include "schedules/cpu/flavour.h"
#include "tuner/measure/replicas.h"

namespace temper {
namespace {

class Ceiling : public Runnable {
 public:
  std::optional<std::string> check() override { return "a ceiling is only there to be timed"; }
};

class DeviceCopy final : public Ceiling {
 public:
  DeviceCopy(Device& device, Bytes from, Cache cache)
      : device_(device), bytes_(std::ssize(from)), replicas_(device, {&from, 1}, bytes_, cache) {}

  double time(int64_t calls) override {
    return replicas_.time(calls, [&](const Replicas::Tensors& tensors, Stream) {
      device_.copy(tensors.output, tensors.inputs.front(), bytes_);
    });
  }

 private:
  Device& device_;
  int64_t bytes_;
  Replicas replicas_;
};

// The calls are one long loop, so that starting threads is no part of the ceiling.
class FmaLoop final : public Ceiling {
 public:
  FmaLoop(Device& device, const Target& target, double flops)
      : device_(device),
        leaves_(own_leaves(target)),
        threads_(target.threads),
        steps_(flops / leaves_.peak(1)) {}

  double time(int64_t calls) override {
    constexpr int64_t tasks = 32;
    constexpr double least_steps_a_thread = 1e5;
    const double steps =
        std::ceil(std::max(steps_ * static_cast<double>(calls), least_steps_a_thread * threads_));
    const auto loop = [&](Stream) {
      cpu::parallel_for({threads_, tasks}, static_cast<int64_t>(steps),
                        [&](cpu::Range range) { leaves_.peak(range.end - range.begin); });
    };
    return device_.run(1, loop, Cache::warm) * steps_ / steps;
  }

 private:
  Device& device_;
  const cpu::Leaves& leaves_;
  int threads_;
  double steps_;
};

}  // namespace

std::unique_ptr<Runnable> build_ceiling(std::string_view name, Cost cost, Device& device,
                                        const Target& target) {
  if (!target.gpu)
    return name == fma_ceiling ? std::make_unique<FmaLoop>(device, target, cost.flops) : nullptr;
  if (name != copy_peer) return nullptr;
  const int64_t bytes = std::max<int64_t>(static_cast<int64_t>(cost.bytes / 2), 1);
  const std::unique_ptr<Buffer> from = device.allocate(bytes, Placement::tight);
  from->fill(0x3c5a);
  return std::make_unique<DeviceCopy>(device, Bytes(static_cast<const std::byte*>(from->address()), bytes),
                                      target.cache);
}

}  // namespace temper
