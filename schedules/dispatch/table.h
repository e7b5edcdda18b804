// The schedule table in memory.
#pragma once

#include "core/device.h"
#include "schedules/dispatch/ranking.h"

namespace temper {

// Everything that a measurement depends on, apart from the workload and the build.
struct Conditions {
  DeviceId device;
  int threads = 1;
  std::string cache = "warm";

  auto operator<=>(const Conditions&) const = default;
};

struct TableEntry {
  Conditions conditions;
  std::string workload;  // Its look-up key.
  Ranking ranking;
  std::string toolchain;
  std::string stored;  // The entry as it was read, to be written back whole even if it has fields from a
                       // later temper.
};

class Table {
 public:
  // Replaces the entry with the same conditions and workload, if there is one.
  void put(TableEntry entry);
  void erase(const Conditions& conditions, const std::string& workload);

  const TableEntry* find(const Conditions& conditions, const std::string& workload) const;

  // The entries that may serve under `conditions`, best first: the same model and threads, then other thread
  // counts, then other models with the same instruction set.
  std::vector<const TableEntry*> matches(const Conditions& conditions, const std::string& workload) const;

  // Sorted by conditions and then workload.
  std::vector<const TableEntry*> entries() const;

 private:
  std::map<std::string, std::map<Conditions, TableEntry>> by_workload_;
};

}  // namespace temper
