#include "measure/timing/replicas.h"

#include <algorithm>
#include <cmath>

#include "core/arithmetic.h"

namespace temper::measure {
namespace {

constexpr double most_sets = 64;

// A cache does not simply drop its oldest line, so some of a round survives unless it is several times as
// large.
constexpr double caches_a_round = 5;

// Prefetchers stop at the end of a page, so reading one copy does not fetch the start of the next.
constexpr int64_t page_bytes = 4096;

double wanted_sets(double bytes, double cache_bytes, Cache cache) {
  return cache == Cache::warm ? 1 : std::ceil(caches_a_round * cache_bytes / std::max(bytes, 1.0));
}

}  // namespace

int64_t Replicas::count(double bytes, double cache_bytes, Cache cache) {
  return static_cast<int64_t>(std::clamp(wanted_sets(bytes, cache_bytes, cache), 1.0, most_sets));
}

Replicas::Replicas(Device& device, std::span<const Bytes> inputs, std::span<const int64_t> output_bytes,
                   Cache cache)
    : device_(device) {
  double bytes = 0;
  for (const int64_t size : output_bytes) bytes += static_cast<double>(size);
  for (const Bytes input : inputs) bytes += static_cast<double>(input.size());
  const auto cache_bytes = static_cast<double>(device.cache_bytes());
  needs_emptying_ = wanted_sets(bytes, cache_bytes, cache) > most_sets;
  sets_.resize(count(bytes, cache_bytes, cache));
  for (size_t i = 0; i < sets_.size(); ++i) sets_[i].number = i;

  const auto allocate = [&](int64_t size, const auto& place) {
    const int64_t pitch = round_up(size, page_bytes) + page_bytes;
    const int64_t whole = pitch * std::ssize(sets_);
    auto* const start =
        static_cast<std::byte*>(buffers_.emplace_back(device.allocate(whole, Placement::aligned))->address());
    for (Tensors& set : sets_) {
      std::byte* const copy = start + pitch * static_cast<int64_t>(set.number);
      set.memory.emplace_back(copy, size);
      place(set, copy);
    }
  };
  for (const Bytes input : inputs) {
    allocate(std::ssize(input), [&](Tensors& set, std::byte* copy) {
      device.copy(copy, input.data(), std::ssize(input));
      set.inputs.push_back(copy);
    });
  }
  for (const int64_t size : output_bytes) {
    allocate(size, [](Tensors& set, std::byte* copy) { set.outputs.push_back(copy); });
    buffers_.back()->fill(0);  // Or the first calls would wait for their pages.
  }
  device.run_once([](Stream) {});
}

double Replicas::time(int64_t calls, FunctionRef<void(const Tensors&, Stream)> call,
                      std::span<const std::vector<Bytes>> packed) {
  const auto on_next = [&](Stream stream) {
    call(sets_[next_], stream);
    if (++next_ == sets_.size()) next_ = 0;
  };
  if (!needs_emptying_) return device_.run(calls, on_next, Cache::warm);
  double seconds = 0;
  for (int64_t left = calls; left > 0; left -= std::ssize(sets_)) {
    const int64_t round = std::min(left, std::ssize(sets_));
    for (int64_t i = 0; i < round; ++i) {
      const size_t set = (next_ + i) % sets_.size();
      device_.evict(sets_[set].memory);
      if (!packed.empty()) device_.evict(packed[set]);
    }
    seconds += static_cast<double>(round) * device_.run(round, on_next, Cache::cold);
  }
  return seconds / static_cast<double>(calls);
}

}  // namespace temper::measure
