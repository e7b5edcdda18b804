#include "cli/print/bench_tables.h"

#include <algorithm>

#include "bench/peers/peers.h"
#include "bench/report/figures.h"
#include "cli/print/output.h"
#include "measure/sampling/statistics.h"
#include "measure/timing/ceilings.h"

namespace temper::cli {
namespace {

// The counters that have a column, each with its heading.
using Ratios = std::vector<std::pair<const char*, const char*>>;

std::string ratio_text(std::string_view counter, std::optional<double> value) {
  if (!value) return "-";
  return counter == bench::of_roofline ? fmt::format("{:.0f}%", 100 * *value) : fmt::format("{:.2f}", *value);
}

Names peer_cells(const tuner::BenchResult& result, const Ratios& shown) {
  const std::string name = result.implementation();
  Names cells{result.label, name, result.source, result.cache};
  if (!result.failure.empty()) {
    cells.emplace_back("FAILED");
    return cells;
  }
  const bool is_ceiling = result.source == "ceiling" || name == measure::copy_peer;
  const bool is_peer = is_ceiling || result.source == "library" || result.source == "baseline";
  const double seconds = measure::median(result.seconds);
  Cost cost = result.cost;
  if (is_ceiling) (measure::is_arithmetic_ceiling(name) ? cost.bytes : cost.flops) = 0;
  cells.insert(cells.end(), {format_seconds(seconds), format_rate(cost, seconds)});
  for (const auto& [counter, heading] : shown) {
    const std::optional<double> ratio = bench::counter_of(result, counter);
    cells.push_back(is_ceiling && std::string_view(counter) != bench::over_copy ? "-"
                                                                                : ratio_text(counter, ratio));
    // The fastest library, if it was chosen, is exactly 1 times itself.
    if (std::string_view(counter) == bench::over_library && !is_peer && ratio.value_or(1) != 1) {
      cells.back().insert(
          0,
          fmt::format("({:.2f} to {:.2f}) ", bench::counter_of(result, bench::over_library_low).value_or(0),
                      bench::counter_of(result, bench::over_library_high).value_or(HUGE_VAL)));
    }
  }
  const std::string remark = bench::ceiling_remark(result.counters);
  cells.push_back(trim(result.candidate.substr(name.size())) + (remark.empty() ? "" : "  (" + remark + ")"));
  return cells;
}

void print_ceilings(const tuner::BenchRun& run) {
  std::vector<double> flops;
  std::vector<double> bytes;
  for (const tuner::BenchResult& result : run.results) {
    const std::optional<double> seconds = bench::median_seconds(result);
    if (seconds && result.implementation() == measure::fma_ceiling)
      flops.push_back(result.cost.flops / *seconds / 1e9);
    if (seconds && result.implementation() == memory_ceiling)
      bytes.push_back(result.cost.bytes / *seconds / 1e9);
  }
  if (bytes.empty()) return;
  fmt::print("\n");
  if (!flops.empty())
    fmt::print("FMA ceiling: {:.1f} GFLOP/s, and {:.1f} at best\n", measure::median(flops),
               std::ranges::max(flops));
  fmt::print("bandwidth ceiling: {:.1f} to {:.1f} GB/s, by the size of the tensors\n",
             std::ranges::min(bytes), std::ranges::max(bytes));
}

// Workloads whose labels agree up to the first dot are a group.
void print_means(std::span<const bench::WorkloadResults> workloads, const Ratios& shown) {
  Names names;  // In the order of their first appearance.
  std::map<std::string, std::vector<const tuner::BenchResult*>> groups;
  for (const bench::WorkloadResults results : workloads) {
    const size_t dot = results.front().label.find_first_of(". ");
    const std::string name = dot == std::string::npos ? "others" : results.front().label.substr(0, dot);
    if (!groups.contains(name)) names.push_back(name);
    groups[name].push_back(&results.front());
  }
  Columns columns("lr" + std::string(shown.size(), 'r'));
  Names headings{"geometric mean of", "workloads"};
  for (const auto& [counter, heading] : shown) headings.emplace_back(heading);
  columns.add(headings);
  for (const std::string& name : names) {
    Names cells{name, std::to_string(groups[name].size())};
    for (const auto& [counter, heading] : shown) {
      bench::GeometricMean mean;
      for (const tuner::BenchResult* chosen : groups[name]) {
        if (chosen->failure.empty()) mean.add(bench::counter_of(*chosen, counter));
      }
      cells.push_back(ratio_text(counter, mean.value()));
    }
    columns.add(cells);
  }
  fmt::print("\n{}", columns.text());
}

}  // namespace

void print_times(const tuner::BenchRun& run) {
  Columns columns("lrlllrrrrl");
  columns.add(
      {"workload", "count", "implementation", "source", "cache", "median", "fastest", "slowest", "rate"});
  double total_seconds = 0;
  for (const tuner::BenchResult& result : run.results) {
    Names cells{result.label, std::to_string(result.count), result.implementation(), result.source,
                result.cache};
    if (result.failure.empty()) {
      const double seconds = measure::median(result.seconds);
      cells.insert(cells.end(),
                   {format_seconds(seconds), format_seconds(std::ranges::min(result.seconds)),
                    format_seconds(std::ranges::max(result.seconds)), format_rate(result.cost, seconds)});
      if (const std::string remark = bench::ceiling_remark(result.counters); !remark.empty())
        cells.push_back(remark);
      total_seconds += static_cast<double>(result.count) * seconds;
    } else {
      cells.emplace_back("FAILED");
    }
    columns.add(std::move(cells));
  }
  if (run.results.size() > 1) columns.add({"total, by count", "", "", "", "", format_seconds(total_seconds)});
  print(columns);
}

void print_peers(const tuner::BenchRun& run) {
  const std::vector<bench::WorkloadResults> workloads = bench::results_by_workload(run);
  Ratios shown{{bench::over_library, "x library"},
               {bench::over_baseline, "x baseline"},
               {bench::over_copy, "x copy"},
               {bench::of_roofline, "roofline"}};
  std::erase_if(shown, [&](const auto& ratio) {
    return std::ranges::none_of(workloads, [&](bench::WorkloadResults results) {
      return results.front().counters.contains(ratio.first);
    });
  });
  Columns columns("llllrr" + std::string(shown.size(), 'r') + "l");
  Names headings{"workload", "implementation", "source", "cache", "median", "rate"};
  for (const auto& [counter, heading] : shown) headings.emplace_back(heading);
  headings.emplace_back("knobs");
  columns.add(headings);
  for (const tuner::BenchResult& result : run.results) columns.add(peer_cells(result, shown));
  print(columns);
  print_ceilings(run);
  if (workloads.size() > 1) print_means(workloads, shown);
}

void print_profile(const Json& profile) {
  const auto seconds = [](const Json& json, const char* name) { return json.at(name).get<double>(); };
  double total = 0;
  for (const Json& node : profile.at("nodes")) total += seconds(node, "tuned_seconds");
  Columns columns("llrrrl");
  columns.add({"node", "source", "tuned", "untuned", "share", "workload"});
  for (const Json& node : profile.at("nodes")) {
    columns.add({node.at("name"), node.at("source"), format_seconds(seconds(node, "tuned_seconds")),
                 format_seconds(seconds(node, "untuned_seconds")),
                 fmt::format("{:.1f}%", 100 * seconds(node, "tuned_seconds") / total), node.at("workload")});
  }
  print(columns);
  const std::string sizes = profile.at("sizes");
  const Json& gain = profile.at("speed_up");
  fmt::print("\nwhole run{}: {} tuned, {} untuned; speed-up {:.3f} ({:.3f} to {:.3f})\n\n",
             sizes.empty() ? "" : " at " + sizes, format_seconds(seconds(profile, "tuned_seconds")),
             format_seconds(seconds(profile, "untuned_seconds")), seconds(gain, "estimate"),
             seconds(gain, "low"), seconds(gain, "high"));
}

}  // namespace temper::cli
