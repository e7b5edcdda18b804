#include "schedules/dispatch/table.h"

#include <algorithm>

namespace temper {

void Table::put(TableEntry entry) {
  TableEntry& slot = by_workload_[entry.workload][entry.conditions];
  slot = std::move(entry);
}

void Table::erase(const Conditions& conditions, const std::string& workload) {
  by_workload_[workload].erase(conditions);
}

const TableEntry* Table::find(const Conditions& conditions, const std::string& workload) const {
  const std::vector<const TableEntry*> found = matches(conditions, workload);
  return !found.empty() && found.front()->conditions == conditions ? found.front() : nullptr;
}

std::vector<const TableEntry*> Table::matches(const Conditions& conditions,
                                              const std::string& workload) const {
  std::vector<const TableEntry*> found;
  const auto entries = by_workload_.find(workload);
  if (entries == by_workload_.end()) return found;
  for (const auto& [tuned, entry] : entries->second) {
    if (tuned.device.kind == conditions.device.kind && tuned.device.arch == conditions.device.arch &&
        tuned.cache == conditions.cache) {
      found.push_back(&entry);
    }
  }
  // More threads before fewer: capping an entry's threads loses less than guessing how to use spare ones.
  std::ranges::stable_sort(found, {}, [&](const TableEntry* entry) {
    const Conditions& tuned = entry->conditions;
    return std::tuple(tuned.device.model != conditions.device.model, tuned.threads < conditions.threads,
                      std::abs(tuned.threads - conditions.threads));
  });
  return found;
}

std::vector<const TableEntry*> Table::entries() const {
  std::vector<const TableEntry*> all;
  for (const auto& [workload, entries] : by_workload_) {
    for (const auto& [conditions, entry] : entries) all.push_back(&entry);
  }
  std::ranges::stable_sort(all, {}, &TableEntry::conditions);
  return all;
}

}  // namespace temper
