// The differences between two tables, and the merging of one into another: `table diff` and `table merge`.
#pragma once

#include "core/function_ref.h"
#include "schedules/dispatch/table/table.h"

namespace temper::inline schedules {

// Of one key. Either side is null where that table has no entry.
struct Change {
  const TableEntry* before;
  const TableEntry* after;

  const TableEntry& either() const { return after != nullptr ? *after : *before; }
};

// Whether both would run the same kernels, with and without externs.
bool has_same_winners(const Ranking& left, const Ranking& right);

// The keys whose entries differ in any way, in a table's order.
std::vector<Change> compare_tables(const Table& before, const Table& after);

struct Conflict {
  TableEntry kept;
  TableEntry dropped;
  bool was_outdated;  // That decided it, and not the times.
};

// Where both have an entry for a key, one that is not outdated wins, and then the one with the lower time.
// The result doesn't depend on the order of merging.
std::vector<Conflict> merge_into(Table& table, const Table& other,
                                 FunctionRef<bool(const TableEntry&)> is_outdated);

// Makes the changes from `before` to `after` in `table`. Where its entry has changed meanwhile too, the two
// are merged.
void carry_changes(Table& table, const Table& before, const Table& after,
                   FunctionRef<bool(const TableEntry&)> is_outdated);

}  // namespace temper::inline schedules
