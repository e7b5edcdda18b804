// A plugin's struct of callbacks, as one of temper's implementations.
#pragma once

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

}  // namespace temper::inline schedules
