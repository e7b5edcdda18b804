// Chooses how to run a workload, with no timing: by its entry in the table, or else by that of a near shape,
// or else by plevel.
#pragma once

#include "schedules/dispatch/alternatives.h"
#include "schedules/dispatch/table/table.h"

namespace temper::inline schedules {

struct Selection {
  Candidate chosen;
  const TableEntry* entry = nullptr;   // The one that decided, if any did. It points into the table.
  bool is_borrowed = false;            // That entry is for another shape.
  Names passed_over;                   // Why better-matching entries for this workload were not used.
  Names not_borrowed;                  // The same, of nearer shapes.
  Names unknown;                       // The implementations that those name, and that this build lacks.
  bool is_from_another_model = false;  // The entry was tuned on another processor or GPU.
  const Ranking* ranking = nullptr;    // Of the entry's, the one that was used.

  // What of that ranking was used.
  const Timed& timed() const;

  bool is_miss() const { return entry == nullptr || is_borrowed || is_from_another_model; }
  std::string_view source() const { return entry == nullptr ? "plevel" : is_borrowed ? "nearest" : "table"; }
};

// The table is not consulted when the filter fixes knobs.
Selection select(const Registry& registry, const Workload& workload, const Target& target,
                 const Filter& filter, const Table& table, const Conditions& conditions);

// What would run with no table and no externs.
Candidate untuned_choice(const Registry& registry, const Workload& workload, const Target& target);

// "same model, tuned with 4 threads"
std::string describe_match(const Conditions& tuned, const Conditions& here);

}  // namespace temper::inline schedules
