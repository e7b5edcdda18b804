// The results of `bench`, kept by commit and machine.
#pragma once

#include <map>

#include "core/function_ref.h"
#include "schedules/ops/workload.h"
#include "tuner/store/sqlite.h"

namespace temper::tuner {

// One way to run one workload.
struct BenchResult {
  std::string label;
  std::string workload;  // Its look-up key. Empty for another program's benchmark.
  std::string cache;
  int64_t count = 1;
  Cost cost;
  std::string candidate;  // The implementation and its knobs.
  std::string source;     // How it was chosen, or what kind of peer it is.
  std::string failure;
  std::vector<double> seconds;  // Of one call, for each repetition. Empty if and only if it failed.
  std::map<std::string, double> counters;

  std::string implementation() const { return candidate.substr(0, candidate.find(' ')); }
};

struct BenchRun {
  std::string created;  // In UTC, as ISO 8601 has it, so that text order is time order.
  std::string commit;   // Empty if there was none.
  bool is_dirty = false;
  std::string device;  // Empty for another program's run.
  int threads = 1;
  std::map<std::string, std::string> conditions;  // Whatever else is known of it.

  // Those of one label are together: first what select chose, and then any peers.
  std::vector<BenchResult> results;
};

// All of it or nothing.
void add_bench_run(const Path& path, const BenchRun& run);

void for_each_bench_run(const Database& store, FunctionRef<void(const BenchRun&)> visit);

}  // namespace temper::tuner
