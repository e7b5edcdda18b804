#include "schedules/dispatch/table/table.h"

#include <algorithm>

namespace temper::inline schedules {

void Table::put(TableEntry entry) {
  Section& section = sections_[entry.conditions];
  const auto [slot, is_new] = section.entries.try_emplace(entry.workload);
  if (is_new) section.index.add(entry.workload);
  slot->second = std::move(entry);
}

void Table::erase(const Conditions& conditions, const std::string& workload) {
  sections_[conditions].entries.erase(workload);
}

const TableEntry* Table::find(const Conditions& conditions, const std::string& workload) const {
  const auto section = sections_.find(conditions);
  if (section == sections_.end()) return nullptr;
  const auto entry = section->second.entries.find(workload);
  return entry == section->second.entries.end() ? nullptr : &entry->second;
}

std::vector<const Table::Sections::value_type*> Table::sections_for(const Conditions& conditions) const {
  std::vector<const Sections::value_type*> found;
  for (const auto& section : sections_) {
    const Conditions& tuned = section.first;
    if (tuned.device.kind == conditions.device.kind && tuned.device.arch == conditions.device.arch &&
        tuned.cache == conditions.cache) {
      found.push_back(&section);
    }
  }
  // More threads before fewer: capping an entry's threads loses less than guessing how to use spare ones.
  std::ranges::stable_sort(found, {}, [&](const auto* section) {
    const Conditions& tuned = section->first;
    return std::tuple(tuned.device.model != conditions.device.model, tuned.threads < conditions.threads,
                      std::abs(tuned.threads - conditions.threads));
  });
  return found;
}

std::vector<const TableEntry*> Table::matches(const Conditions& conditions,
                                              const std::string& workload) const {
  std::vector<const TableEntry*> found;
  for (const auto* section : sections_for(conditions)) {
    const auto& entries = section->second.entries;
    if (const auto entry = entries.find(workload); entry != entries.end()) found.push_back(&entry->second);
  }
  return found;
}

bool Table::offer_neighbours(const Conditions& conditions, const std::string& workload,
                             FunctionRef<bool(const TableEntry&)> take) const {
  constexpr size_t few = 3;
  for (const auto* section : sections_for(conditions)) {
    const auto& [entries, index] = section->second;
    for (const Near& near : index.nearest(workload, few)) {
      const auto entry = entries.find(near.key);
      if (entry != entries.end() && near.key != workload && take(entry->second)) return true;
    }
  }
  return false;
}

std::optional<std::vector<const TableEntry*>> Table::between(const Conditions& conditions,
                                                             const std::string& least,
                                                             const std::string& largest) const {
  std::vector<const TableEntry*> found;
  for (const auto* section : sections_for(conditions)) {
    const auto keys = section->second.index.between(least, largest);
    if (!keys) return std::nullopt;
    for (const std::string& key : *keys) {
      if (const TableEntry* entry = find(section->first, key)) found.push_back(entry);
    }
  }
  return found;
}

std::vector<const TableEntry*> Table::entries() const {
  std::vector<const TableEntry*> all;
  for (const auto& [conditions, section] : sections_) {
    const ptrdiff_t first = std::ssize(all);
    for (const auto& [workload, entry] : section.entries) all.push_back(&entry);
    std::ranges::sort(all.begin() + first, all.end(), {}, &TableEntry::workload);
  }
  return all;
}

std::string Conditions::text() const {
  return device.text() + ", " + counted(threads, "thread") + ", " + cache + " cache";
}

Conditions conditions_of(const Target& target) {
  return {.device = identify(target),
          .threads = target.gpu ? 1 : target.threads,
          .cache = std::string(name_of(target.cache))};
}

}  // namespace temper::inline schedules
