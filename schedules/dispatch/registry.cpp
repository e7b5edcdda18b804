#include "schedules/dispatch/registry.h"

#include <set>

namespace temper::inline schedules {

GenericFunction<Strategy>& Registry::strategy(const std::string& family) {
  const std::unique_lock lock(mutex_);
  return strategies_.try_emplace(family, "the " + family + " strategy").first->second;
}

const GenericFunction<Strategy>& Registry::strategy(const std::string& family) const {
  const std::shared_lock lock(mutex_);
  const auto found = strategies_.find(family);
  if (found == strategies_.end()) reject("no strategy is registered for the op family {}", family);
  return found->second;
}

Names Registry::implementation_names() const {
  std::set<std::string> names;
  for (const std::string& op : ops_.names()) {
    for (const auto& [key, for_key] : strategy(ops_.find(op)->family).all()) {
      for (const Strategy::Member& member : for_key.members()) names.insert(member.implementation->name);
    }
  }
  return {names.begin(), names.end()};
}

}  // namespace temper::inline schedules
