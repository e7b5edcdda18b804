// A plugin's struct of callbacks, as one of temper's implementations.
#pragma once

#include "schedules/dispatch/implementation.h"
#include "schedules/dispatch/registry.h"
#include "temper/plugin.h"

namespace temper::inline schedules {

// Rejects a description that is incomplete, or at odds with itself or the op. It must outlive the result.
Addition adapt_implementation(const OpTable& ops, const TemperImplementation& given);

template <class Item>
std::span<const Item> checked_list(const Item* items, size_t count, std::string_view name) {
  if (items == nullptr && count > 0) reject("{} is NULL, but its count is {}", name, count);
  return {items, count};
}

// The callbacks that touch tensors: `prepare`, `run` and `release`.
// For a workload of one stage. This and the plan's call throw RunError with a callback's failure.
Plan prepare_plugin(const TemperImplementation* given, const Workload& workload, const Target& target,
                    const Knobs& knobs, Constants& constants);

}  // namespace temper::inline schedules
