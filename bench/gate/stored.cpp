#include "bench/gate/stored.h"

#include <algorithm>

#include "core/error.h"

namespace temper::gate {
namespace {

void compare_rows(Finding& finding, const Both<const bench::ResultRow*>& rows, double tail,
                  bool is_workload) {
  Both<std::optional<Failure>> failures;
  for (const size_t side : {base_side, new_side}) {
    if (rows[side] == nullptr) continue;
    if (rows[side]->failure.empty()) {
      finding.seconds[side] = measure::student_interval(rows[side]->seconds).estimate;
    } else {
      failures[side] = reported_failure(rows[side]->failure, is_workload);
    }
  }
  if (!finding.settle_presence(failures)) return;

  // A rank test can't reach the suite's level with the five or ten repetitions of a usual run.
  finding.ratio = measure::welch_interval(rows[new_side]->seconds, rows[base_side]->seconds, tail);
  finding.samples = std::min(std::ssize(rows[base_side]->seconds), std::ssize(rows[new_side]->seconds));
  finding.has_interval = finding.samples > 1;
  if (!finding.has_interval) {
    finding.note =
        "an interval needs each of several --benchmark_repetitions, not one timing or an aggregate";
    return;
  }
  finding.verdict = verdict_of(measure::judge(*finding.ratio, thresholds_for(finding.threshold)));
}

Names differences_in(const Both<bench::ResultFile>& files, const Names& keys) {
  Names found;
  for (const std::string& key : keys) {
    const auto& [base, next] = files;
    if (base.context.contains(key) && next.context.contains(key) &&
        base.context.at(key) != next.context.at(key))
      found.push_back(
          fmt::format("{} is {} and {}", key, quote(base.context.at(key)), quote(next.context.at(key))));
  }
  return found;
}

// Without scaling it is the nominal rate, give or take a calibration.
bool clocks_differ(const Both<bench::ResultFile>& files) {
  Both<double> rates{};
  for (const size_t side : {base_side, new_side}) {
    std::map<std::string, std::string> context = files[side].context;
    if (context["cpu_scaling_enabled"] == "false")
      rates[side] = std::strtod(context["mhz_per_cpu"].c_str(), nullptr);
  }
  const auto [slower, faster] = std::ranges::minmax(rates);
  return slower > 0 && faster > 1.1 * slower;
}

}  // namespace

Names machine_differences(const Both<bench::ResultFile>& files) {
  Names keys{"temper_device", "host_name", "num_cpus", "caches"};
  if (clocks_differ(files)) keys.emplace_back("mhz_per_cpu");
  return differences_in(files, keys);
}

void compare_stored(Findings& findings, const Both<bench::ResultFile>& files, const Rules& rules) {
  findings.is_paired = false;
  for (const std::string& difference :
       differences_in(files, {"temper_target", "temper_threads", "temper_cache", "library_build_type"}))
    findings.notes.push_back("the runs' conditions differ: " + difference);

  Names order;
  std::map<std::string, Both<const bench::ResultRow*>> rows;
  int64_t common = 0;
  for (const size_t side : {new_side, base_side}) {
    for (const bench::ResultRow& row : files[side].rows) {
      if (!rules.includes(row.name)) continue;
      rows.contains(row.name) ? void(++common) : order.push_back(row.name);
      rows[row.name][side] = &row;
    }
  }
  for (const std::string& name : order) {
    compare_rows(findings.benchmarks.emplace_back(Finding{name, rules.threshold_of(name)}), rows.at(name),
                 false_alarm_chance / static_cast<double>(std::max<int64_t>(common, 1)),
                 files[new_side].context.contains("temper_device"));
  }
}

}  // namespace temper::gate
