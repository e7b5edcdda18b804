// Chooses how to run a workload, with no timing: by the table if it can, and otherwise by plevel.
#pragma once

#include "schedules/dispatch/contenders.h"
#include "schedules/dispatch/table.h"

namespace temper {

struct Selection {
  Candidate chosen;
  std::vector<Contender> contenders;
  const TableEntry* entry = nullptr;  // The one that decided, if any did. It points into the table.
  std::string match;                  // How that entry matched.
  Names passed_over;                  // Why better-matching entries were not used.

  std::string_view source() const { return entry != nullptr ? "table" : "plevel"; }
};

// The table is not consulted when the filter fixes knobs.
Selection select(const Registry& registry, const Workload& workload, const Target& target,
                 const Filter& filter, const Table& table, const Conditions& conditions);

}  // namespace temper
