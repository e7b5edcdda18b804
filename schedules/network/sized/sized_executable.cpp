#include "schedules/network/sized/sized_executable.h"

#include <algorithm>

#include "device/device_memory.h"
#include "device/gpu/gpu.h"
#include "kernels/cpu/isolation.h"
#include "kernels/cpu/parallel.h"
#include "schedules/network/joining.h"

namespace temper::inline schedules {
namespace {

constexpr size_t most_kept_networks = 32;
constexpr size_t most_kept_instances = 128;

// Moves what it finds to the front. Otherwise it makes one there, and drops the last if there are too many.
template <class Item>
Item& latest(std::list<Item>& items, size_t most, auto is_wanted, auto make) {
  if (const auto found = std::ranges::find_if(items, is_wanted); found != items.end()) {
    items.splice(items.begin(), items, found);
    return items.front();
  }
  // While this thread waits for others, it must not take up a caller's task, which may want the same lock.
  cpu::in_isolation([&] { items.push_front(make()); });
  if (items.size() > most) items.pop_back();
  return items.front();
}

}  // namespace

SizedExecutable::SizedExecutable(const Registry& registry, const Target& target,
                                 std::unique_ptr<NetworkSource> source, SizedOptions options)
    : source_(std::move(source)),
      context_{registry,
               target,
               std::move(options.filter),
               std::move(options.table),
               conditions_of(target),
               {registry, target, options.fixes_weights},
               std::move(options.on_miss)} {
  check_runs_here(target);
  if (target.gpu) driver_ = target.gpu->driver();
  context_.weights.take_new(source_->constants());
}

SizedExecutable::Known& SizedExecutable::known_at(Sizes sizes) {
  const auto holds = [&](const Known& known) {
    return std::ranges::all_of(known.network->guards, [&](const SizeGuard& own) { return own.holds(sizes); });
  };
  const auto choose = [&](const Workload& work) {
    return select(context_.registry, work, target(), context_.filter, *context_.table, context_.conditions);
  };
  const auto join_passes = [&](NetworkVariant& variant) {
    Network network;
    network.variants.push_back(std::move(variant));
    variant =
        std::move(with_passes_joined(std::move(network), context_.registry, target(), choose).variants[0]);
  };
  return latest(networks_, most_kept_networks, holds, [&] {
    Known known{std::make_shared<const SizedNetwork>(source_->network_at(sizes, join_passes))};
    context_.weights.take_new(source_->constants());
    for (const std::string& name : source_->built_in_weights()) {
      if (context_.weights.was_replaced(name))
        reject("{} was replaced, but at these sizes its values are built into the model", quote(name));
    }
    return known;
  });
}

PortTypes SizedExecutable::port_types(Sizes sizes) {
  const std::scoped_lock lock(mutex_);
  return {known_at(sizes).variant(CacheUse::apart), sizes};
}

Integers SizedExecutable::with_capacities(const SizedNetwork& network, Sizes sizes,
                                          std::span<const CacheRoom> rooms) const {
  Integers all(sizes.begin(), sizes.end());
  std::map<size_t, std::string_view> teller;  // Of each capacity.
  const auto tell = [&](size_t place, std::optional<int64_t> room, const OpenPort& port) {
    if (!room) return;
    if (const auto [first, is_new] = teller.try_emplace(place, port.name); !is_new && all[place] != *room) {
      reject("{} has room for {} rows, but {} for {}; caches of one length must have the same",
             quote(first->second), all[place], quote(port.name), *room);
    }
    all[place] = *room;
  };
  const SizedVariant& plain = network.variants.front();
  for (size_t i = 0; i < rooms.size(); ++i) {
    const CachePorts& cache = source_->caches()[i];
    const size_t place = sizes.size() + 2 * network.cache_groups[i];
    if (place == all.size()) {
      all.push_back(plain.port_types[plain.inputs[cache.past]].at(sizes).shape[cache.axis]);
      all.push_back(plain.port_types[plain.outputs[cache.present]].at(sizes).shape[cache.axis]);
    }
    tell(place, rooms[i].past, source_->inputs()[cache.past]);
    tell(place + 1, rooms[i].present, source_->outputs()[cache.present]);
  }
  return all;
}

std::shared_ptr<const Instance> SizedExecutable::instance(Sizes sizes, CacheUse use,
                                                          std::span<const CacheRoom> rooms) {
  const std::scoped_lock lock(mutex_);
  Known& known = known_at(sizes);
  const auto variant = static_cast<size_t>(use);
  Integers key = with_capacities(*known.network, sizes, rooms);
  key.push_back(static_cast<int64_t>(use));
  const auto make = [&] {
    std::optional<VariantKernels>& kernels = known.kernels[variant];
    if (!kernels) kernels.emplace(known.variant(use), weights());
    return std::pair(key, std::make_shared<const Instance>(*kernels, key, context_));
  };
  return latest(
             instances_, most_kept_instances, [&](const auto& own) { return own.first == key; }, make)
      .second;
}

void SizedExecutable::run(const Instance& instance, const Call& call, int64_t kept_rows) const {
  if (driver_) gpu::report_bad_index(*driver_);
  cpu::with_team([&] { instance.run(call, kept_rows); });
}

void SizedExecutable::synchronize(Stream stream) const {
  if (!driver_) return;
  driver_->wait_for(stream);
  gpu::report_bad_index(*driver_);
}

const TensorType& SizedExecutable::weight_type(std::string_view name) const {
  const Weights& own = weights().weights();
  const size_t constant = own.replaceable(name);
  if (std::ranges::count(source_->built_in_weights(), name) != 0) reject_built_in(name);
  return own.constants()[constant].type;
}

void SizedExecutable::replace_weight(std::string_view name, const void* data) {
  weight_type(name);
  wait_for_device(target());
  if (driver_) gpu::report_bad_index(*driver_);
  context_.weights.replace(name, data);
  instances_.clear();
  for (Known& known : networks_) known.kernels = {};
}

}  // namespace temper::inline schedules
