#include "tuner/measure/replicas.h"

#include <algorithm>
#include <cmath>

namespace temper {
namespace {

constexpr double most_sets = 64;

// A cache does not simply drop its oldest line, so some of a round survives unless it is several times as
// large.
constexpr double caches_a_round = 6;
constexpr double largest_cache_bytes = 256 << 20;

class DeviceCopy final : public Runnable {
 public:
  DeviceCopy(Device& device, std::span<const std::byte> from, Cache cache)
      : device_(device), bytes_(std::ssize(from)), replicas_(device, {&from, 1}, bytes_, cache) {}

  std::optional<std::string> check() override { return "the copy is only there to be timed"; }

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

}  // namespace

std::unique_ptr<Runnable> device_copy(Device& device, int64_t bytes, Cache cache) {
  const std::unique_ptr<Buffer> from = device.allocate(std::max<int64_t>(bytes, 1), Placement::tight);
  from->fill(0x3c5a);
  return std::make_unique<DeviceCopy>(
      device, std::span(static_cast<const std::byte*>(from->address()), std::max<int64_t>(bytes, 1)), cache);
}

Replicas::Replicas(Device& device, std::span<const std::span<const std::byte>> inputs, int64_t output_bytes,
                   Cache cache)
    : device_(device) {
  auto bytes = static_cast<double>(output_bytes);
  for (const std::span<const std::byte> input : inputs) bytes += static_cast<double>(input.size());
  const double wanted =
      cache == Cache::warm
          ? 1
          : std::ceil(caches_a_round * static_cast<double>(device.cache_bytes()) / std::max(bytes, 1.0));
  needs_emptying_ = wanted > most_sets;
  sets_.resize(static_cast<size_t>(std::clamp(wanted, 1.0, most_sets)));
  const auto allocate = [&](int64_t size) {
    return buffers_.emplace_back(device.allocate(size, Placement::tight))->address();
  };
  for (Tensors& set : sets_) {
    for (const std::span<const std::byte> input : inputs) {
      void* const copy = allocate(std::ssize(input));
      device.copy(copy, input.data(), std::ssize(input));
      set.inputs.push_back(copy);
    }
    set.output = allocate(output_bytes);
  }
  device.run_once([](Stream) {});
}

double Replicas::time(int64_t calls, FunctionRef<void(const Tensors&, Stream)> call) {
  const auto on_next = [&](Stream stream) { call(sets_[next_++ % sets_.size()], stream); };
  if (!needs_emptying_) return device_.run(calls, on_next, Cache::warm);
  double seconds = 0;
  for (int64_t left = calls; left > 0; left -= std::ssize(sets_)) {
    const int64_t round = std::min(left, std::ssize(sets_));
    seconds += static_cast<double>(round) * device_.run(round, on_next, Cache::cold);
  }
  return seconds / static_cast<double>(calls);
}

double Replicas::memory_bytes(double bytes, Cache cache) {
  return bytes +
         (cache == Cache::warm ? 0 : std::min(most_sets * bytes, caches_a_round * largest_cache_bytes));
}

}  // namespace temper
