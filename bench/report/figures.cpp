#include "bench/report/figures.h"

#include <fmt/format.h>

#include <cmath>

#include "measure/sampling/statistics.h"

namespace temper::bench {

Json figure(std::optional<double> value) {
  if (!value || !std::isfinite(*value)) return nullptr;
  return std::strtod(fmt::format("{:.4g}", *value).c_str(), nullptr);
}

void GeometricMean::add(std::optional<double> value, double weight) {
  if (!value || *value <= 0) return;
  logarithms_ += weight * std::log(*value);
  weights_ += weight;
  ++count_;
}

std::optional<double> GeometricMean::value() const {
  return count_ == 0 ? std::nullopt : std::optional(std::exp(logarithms_ / weights_));
}

std::vector<WorkloadResults> results_by_workload(const tuner::BenchRun& run) {
  std::vector<WorkloadResults> groups;
  for (const tuner::BenchResult& result : run.results) {
    if (groups.empty() || groups.back().front().label != result.label) groups.emplace_back(&result, 0);
    groups.back() = {groups.back().data(), groups.back().size() + 1};
  }
  return groups;
}

std::optional<double> median_seconds(const tuner::BenchResult& result) {
  return result.seconds.empty() ? std::nullopt : std::optional(measure::median(result.seconds));
}

std::optional<double> counter_of(const tuner::BenchResult& result, const char* name) {
  const auto found = result.counters.find(name);
  return found == result.counters.end() ? std::nullopt : std::optional(found->second);
}

}  // namespace temper::bench
