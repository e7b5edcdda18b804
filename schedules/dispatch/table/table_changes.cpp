#include "schedules/dispatch/table/table_changes.h"

#include <algorithm>

#include "schedules/dispatch/table/table_file.h"

namespace temper::inline schedules {

bool has_same_winners(const Ranking& left, const Ranking& right) {
  return left.winner.candidate == right.winner.candidate &&
         left.own.value_or(Timed()).candidate == right.own.value_or(Timed()).candidate;
}

std::vector<Change> compare_tables(const Table& before, const Table& after) {
  std::vector<Change> changes;
  for (const TableEntry* entry : before.entries()) {
    const TableEntry* twin = after.find(entry->conditions, entry->workload);
    if (twin == nullptr || entry_line(*twin) != entry_line(*entry)) changes.push_back({entry, twin});
  }
  for (const TableEntry* entry : after.entries()) {
    if (before.find(entry->conditions, entry->workload) == nullptr) changes.push_back({nullptr, entry});
  }
  std::ranges::sort(changes, {}, [](const Change& change) {
    return std::tie(change.either().conditions, change.either().workload);
  });
  return changes;
}

std::vector<Conflict> merge_into(Table& table, const Table& other,
                                 FunctionRef<bool(const TableEntry&)> is_outdated) {
  const auto rank = [&](const TableEntry& entry) {
    return std::tuple(is_outdated(entry), entry.ranking.winner.seconds.estimate, entry_line(entry));
  };
  std::vector<Conflict> conflicts;
  for (const TableEntry* entry : other.entries()) {
    const TableEntry* twin = table.find(entry->conditions, entry->workload);
    if (twin != nullptr && entry_line(*twin) == entry_line(*entry)) continue;
    const bool wins = twin == nullptr || rank(*entry) < rank(*twin);
    if (twin != nullptr)
      conflicts.push_back(
          {wins ? *entry : *twin, wins ? *twin : *entry, is_outdated(*entry) != is_outdated(*twin)});
    if (wins) table.put(*entry);
  }
  return conflicts;
}

void carry_changes(Table& table, const Table& before, const Table& after,
                   FunctionRef<bool(const TableEntry&)> is_outdated) {
  Table changed;
  for (const auto& [old, fresh] : compare_tables(before, after)) {
    const TableEntry* present = old != nullptr ? table.find(old->conditions, old->workload) : nullptr;
    if (present != nullptr && entry_line(*present) == entry_line(*old))
      table.erase(old->conditions, old->workload);
    if (fresh != nullptr) changed.put(*fresh);
  }
  merge_into(table, changed, is_outdated);
}

}  // namespace temper::inline schedules
