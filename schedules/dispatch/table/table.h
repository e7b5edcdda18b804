// The schedule table in memory: the result of tuning for each workload, filed by the device, thread count and
// cache mode that it was measured with.
#pragma once

#include "core/function_ref.h"
#include "device/device.h"
#include "schedules/dispatch/table/near_index.h"
#include "schedules/dispatch/table/ranking.h"
#include "schedules/ops/workload.h"

namespace temper::inline schedules {

// Everything that a measurement depends on, apart from the workload and the build.
struct Conditions {
  DeviceId device;
  int threads = 1;
  std::string cache = "warm";

  std::string text() const;  // "Some CPU (avx2), 2 threads, warm cache"
  auto operator<=>(const Conditions&) const = default;
};

Conditions conditions_of(const Target& target);

// How the kernel that runs with no table and no flags did in its checks, when an entry was tuned.
enum class PlevelChoice : uint8_t { unknown, passed, failed };

struct TableEntry {
  Conditions conditions;
  std::string workload;  // Its look-up key.
  Ranking ranking;
  std::string toolchain;
  std::string library;                     // With its version, if the winner calls one.
  std::shared_ptr<const Workload> parsed;  // Null if this build can't read the key.
  std::string
      stored;  // The entry as it was read, to be written back whole, with any fields from a later temper.
  PlevelChoice plevel_choice = PlevelChoice::unknown;
  // The result of a run whose flags left out the plevel choice, where that did not become the winner. It is
  // for callers who leave out the same.
  std::optional<Ranking> narrowed;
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

  // Offers the entries of near shapes until one is taken, and says whether one was. They come in the same
  // order of conditions, and under each the nearest few.
  bool offer_neighbours(const Conditions& conditions, const std::string& workload,
                        FunctionRef<bool(const TableEntry&)> take) const;

  // The entries that may serve under `conditions`, for sizes from `least` to `largest`. Nothing if the index
  // can't tell which those are.
  std::optional<std::vector<const TableEntry*>> between(const Conditions& conditions,
                                                        const std::string& least,
                                                        const std::string& largest) const;

  bool is_empty() const { return sections_.empty(); }

  // Sorted by conditions and then workload.
  std::vector<const TableEntry*> entries() const;

 private:
  struct Section {
    std::unordered_map<std::string, TableEntry> entries;
    NearIndex index;  // It may still name entries that were erased.
  };
  using Sections = std::map<Conditions, Section>;

  std::vector<const Sections::value_type*> sections_for(const Conditions& conditions) const;

  Sections sections_;
};

}  // namespace temper::inline schedules
