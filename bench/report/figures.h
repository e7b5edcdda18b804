// Small helpers for summarising benchmark results, for the report and for the tables that `bench` prints.
#pragma once

#include "core/json.h"
#include "tuner/store/bench_store.h"

namespace temper::bench {

// To four significant digits, which keeps the page small. Null for what is missing or not finite.
Json figure(std::optional<double> value);

class GeometricMean {
 public:
  void add(std::optional<double> value, double weight = 1);
  std::optional<double> value() const;
  int64_t count() const { return count_; }

 private:
  double logarithms_ = 0;
  double weights_ = 0;
  int64_t count_ = 0;
};

// What select chose for a workload, and then its peers.
using WorkloadResults = std::span<const tuner::BenchResult>;

std::vector<WorkloadResults> results_by_workload(const tuner::BenchRun& run);

// Nothing if it failed.
std::optional<double> median_seconds(const tuner::BenchResult& result);

std::optional<double> counter_of(const tuner::BenchResult& result, const char* name);

}  // namespace temper::bench
