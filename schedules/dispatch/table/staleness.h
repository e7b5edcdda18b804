// Whether a table entry is out of date, because a kernel, a library or the compiler has changed since it was
// measured. This is worked out on reading, and never written: one table may serve several builds.
#pragma once

#include "schedules/dispatch/alternatives.h"
#include "schedules/dispatch/table/table.h"

namespace temper::inline schedules {

// The entry's own device, when it is at hand.
struct Present {
  Target target;  // With the entry's threads and cache mode.
  std::string toolchain;
};

struct Staleness {
  Names reasons;  // Empty if it is current.
  bool library_changed = false;
  // Its op or its winner is not in this build. It is left alone, since another build may have them.
  bool is_foreign = false;
};

// Without the device, only the implementations' versions are compared.
Staleness staleness_of(const TableEntry& entry, const Registry& registry,
                       const std::optional<Present>& present);

// What an entry records of the library that an implementation calls. Empty if there is none.
std::string library_of(const Registry& registry, const Workload& workload, const Target& target,
                       const std::string& impl);

}  // namespace temper::inline schedules
