// Two builds of a plugin, as the sides of a check.
#pragma once

#include "cli/check_sides.h"

namespace temper::cli {

// Each is loaded into a registry of its own, since their implementations have the same names.
class PluginSides {
 public:
  explicit PluginSides(const gate::Both<std::string>& paths);

  Plugin plugin(size_t side) const { return registries_.at(side).plugins().front(); }

  // One for each workload and each of the plugins' implementations that applies to it on either side, and
  // that `names` leaves in. Its request names that implementation, so that no other is timed in its place.
  // Rejects if there are none.
  std::vector<gate::Subject> subjects(const Scope& scope, const Sources& sources, const Filter& names) const;

 private:
  Names implementations(const Filter& names) const;

  // Why neither side runs the workload with that implementation, if neither does.
  std::optional<std::string> obstacle(const Scope& scope, const SuiteItem& item,
                                      const std::string& name) const;

  gate::Both<Registry> registries_;
};

}  // namespace temper::cli
