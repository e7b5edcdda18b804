// The flags that say what to choose kernels for, and among which.
#pragma once

#include "cli/flags/flags.h"
#include "core/system/file.h"
#include "schedules/dispatch/select.h"
#include "schedules/dispatch/table/staleness.h"

namespace temper::cli {

// The known names that the typed ones mean. Rejects any other.
Names known_implementations(const Names& typed, const Names& known);

struct TargetFlags {
  std::string target;
  std::string threads;

  void declare(Flags& flags);
  std::vector<int> thread_counts() const;
  Target resolve() const;  // Rejects several counts.
};

struct TableFlag {
  std::string named;
  std::string positional;

  void declare(Flags& flags);
  void declare_positional(Flags& flags);
  Path path() const;

  // A missing default is empty, and a missing named table is an error.
  Table read(const OpTable& ops) const;
};

// What the flags come to.
struct Scope {
  const Registry& registry;
  Target target;
  Filter filter;
  Conditions conditions;
  bool cache_is_fixed = false;

  // For a workload that asks for this cache mode, which --cache overrules.
  Scope with(Cache cache) const;

  // What makes and runs the kernels. A GPU must be there.
  std::string toolchain() const;

  Selection select(const Workload& workload, const Table& table) const;

  // With an entry's threads and cache mode. Nothing if it is for another device.
  std::optional<Scope> of_entry(const TableEntry& entry) const;
  Staleness staleness(const TableEntry& entry) const;
  bool is_outdated(const TableEntry& entry) const;  // It is stale, or unknown to this build.
};

struct ScopeFlags {
  TargetFlags target;
  Names only;
  Names exclude;
  bool no_extern = false;
  std::string knobs;
  std::string cache;
  bool emulate = false;
  bool json = false;

  void declare(Flags& flags);
  Scope resolve(const Registry& registry) const;

  // The same, for a verb that measures speed.
  Scope resolve_for_timing(const Registry& registry) const;
};

void declare_seed(Flags& flags, int64_t& seed);

}  // namespace temper::cli
