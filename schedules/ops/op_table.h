// All the ops that temper knows, which workloads and models look up by name.
#pragma once

#include <shared_mutex>

#include "schedules/ops/schema.h"

namespace temper::inline schedules {

// The op schemas, by name and version. Safe to read while another thread adds to it.
class OpTable {
 public:
  // Rejects a second schema with the same name and version.
  void add(OpSchema schema);

  // The newest version, or the newest that is no later than `version`. Case and underscores don't matter.
  std::shared_ptr<const OpSchema> find(std::string_view name,
                                       std::optional<int> version = std::nullopt) const;

  // In the order that they were added.
  Names names() const;

 private:
  mutable std::shared_mutex mutex_;
  std::vector<std::shared_ptr<const OpSchema>> schemas_;
};

}  // namespace temper::inline schedules
