// The report's input: table entries, trials and benchmark results, from a store, a table and files, regrouped
// by machine and workload so that each section can look up all that is known of one.
#pragma once

#include <set>

#include "bench/report/figures.h"
#include "bench/report/knob_effects.h"
#include "bench/report/steps.h"
#include "schedules/ops/op_table.h"
#include "tuner/store/trial_store.h"

namespace temper::bench {

// Identifies a run of `bench`, and orders runs by time.
struct RunStamp {
  std::string created;
  std::string commit;
  bool is_dirty = false;

  auto operator<=>(const RunStamp&) const = default;
};

struct StampedResults {
  const RunStamp* run = nullptr;  // Null while there is none.
  std::vector<tuner::BenchResult> results;
};

struct HistoryPoint {
  const RunStamp* run;
  TimedRun time;
  const std::string* candidate;
};

struct SearchSummary {
  // In the order tried. Nothing for a trial that failed.
  std::vector<std::optional<double>> seconds;
  Candidate best;
  std::map<std::string, std::vector<KnobEffect>> effects;  // By implementation.
  std::vector<measure::Trial> failures;
  std::map<std::string, std::string> remarks;  // On the times of trials that passed, by candidate.
};

struct WorkloadEvidence {
  std::string key;
  std::string cache;
  std::optional<Cost> cost;
  bool is_f32 = false;             // So the FMA ceiling is the one for its dtype.
  std::optional<Ranking> ranking;  // The table's, or else the store's.
  bool is_in_table = false;
  StampedResults latest;
  StampedResults latest_race;  // With peers.
  std::vector<HistoryPoint> history;
  std::optional<SearchSummary> search;

  // As the latest run had them.
  const std::string& label() const { return latest.run != nullptr ? latest.results.front().label : key; }
  int64_t count() const { return latest.run != nullptr ? latest.results.front().count : 1; }

  // What each of the report's rows begins with.
  Json heading() const;
};

struct MachineEvidence {
  // By key and cache mode, and then by order of appearance, since a suite may list a workload twice.
  std::map<std::tuple<std::string, std::string, int>, WorkloadEvidence> workloads;
  std::set<RunStamp> runs;
  std::set<std::string> candidates;  // Each text once, for the histories.

  WorkloadEvidence& at(const std::string& key, const std::string& cache, int appearance = 0);
};

// Its sources may be added in any order.
class Evidence {
 public:
  explicit Evidence(const OpTable& ops) : ops_(ops) {}

  void add(const TableEntry& entry);
  void add(const tuner::StoredSearch& search);

  // A run that is both in the store and in a file counts once. Another program's run is left out.
  void add(const tuner::BenchRun& run);

  // By device and threads.
  std::map<std::pair<std::string, int>, MachineEvidence> machines;

 private:
  WorkloadEvidence& tuned(const Conditions& conditions, const std::string& key);
  void read_key(WorkloadEvidence& workload) const;

  const OpTable& ops_;
};

}  // namespace temper::bench
