// Two builds of a plugin as the sides of a check: finds which of their implementations apply to which
// workloads.
#pragma once

#include "bench/gate/sides.h"

namespace temper::gate {

// Each is loaded into a registry of its own, since their implementations have the same names.
class PluginSides {
 public:
  // `names` narrows the plugins' implementations.
  PluginSides(const Both<std::string>& paths, Filter names);

  Plugin plugin(size_t side) const { return registries_.at(side).plugins().front(); }

  // One for each workload and each of the plugins' implementations that applies to it on either side.
  // Its request names that implementation, so that no other is timed in its place.
  // Rejects if there are none.
  std::vector<Subject> subjects(const tuner::Scope& scope, const importer::Sources& sources,
                                const ProgressCallback& progress) const;

 private:
  Names implementations() const;

  // Why neither side runs the workload with that implementation, if neither does.
  std::optional<std::string> obstacle(const tuner::Scope& scope, const SuiteItem& item,
                                      const std::string& name) const;

  Both<Registry> registries_;
  Filter names_;
};

}  // namespace temper::gate
