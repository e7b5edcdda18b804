#include "cli/peers_report.h"

#include <algorithm>

#include "cli/print/output.h"
#include "measure/sampling/statistics.h"
#include "measure/timing/ceilings.h"

namespace temper::cli {
namespace {

struct Ratio {
  const char* counter;
  const char* heading;
};

using Ratios = std::vector<Ratio>;

// Those that some row has.
Ratios ratios_in(std::span<const bench::PeerRows> fields) {
  Ratios shown{{bench::over_library, "x library"},
               {bench::over_baseline, "x baseline"},
               {bench::over_copy, "x copy"},
               {bench::of_roofline, "roofline"}};
  std::erase_if(shown, [&](const Ratio& ratio) {
    return std::ranges::none_of(fields, [&](const bench::PeerRows& field) {
      return field.front().row.counters.contains(ratio.counter);
    });
  });
  return shown;
}

std::string ratio_text(std::string_view counter, double value) {
  return counter == bench::of_roofline ? fmt::format("{:.0f}%", 100 * value) : fmt::format("{:.2f}", value);
}

std::string workload_of(const bench::BenchRow& row) { return row.label.substr(0, row.label.find('/')); }

Names cells_of(const bench::PeerRow& entry, Cache cache, const Ratios& shown) {
  const bench::BenchRow& row = entry.row;
  Names cells{workload_of(row), row.candidate.impl, row.source, std::string(name_of(cache))};
  if (!row.failure.empty()) {
    cells.emplace_back("FAILED");
    return cells;
  }
  const double seconds = measure::median(row.seconds);
  Cost cost = row.problem->cost();
  if (entry.role == Role::ceiling)
    (measure::is_arithmetic_ceiling(row.candidate.impl) ? cost.bytes : cost.flops) = 0;
  cells.insert(cells.end(), {format_seconds(seconds), format_rate(cost, seconds)});
  for (const auto& [counter, heading] : shown) {
    const bool has_it =
        row.counters.contains(counter) && (entry.role != Role::ceiling || counter == bench::over_copy);
    cells.push_back(has_it ? ratio_text(counter, row.counters.at(counter)) : "-");
    if (has_it && counter == bench::over_library && entry.role == Role::own) {
      cells.back().insert(0, fmt::format("({:.2f} to {:.2f}) ", row.counters.at(bench::over_library_low),
                                         row.counters.at(bench::over_library_high)));
    }
  }
  const std::string remark = bench::ceiling_remark(row.counters);
  cells.push_back(row.candidate.knobs.text() + (remark.empty() ? "" : "  (" + remark + ")"));
  return cells;
}

void print_ceilings(std::span<const bench::PeerRows> fields) {
  std::vector<double> flops;
  std::vector<double> bytes;
  for (const bench::PeerRows& field : fields) {
    for (const bench::PeerRow& entry : field) {
      const bench::BenchRow& row = entry.row;
      const bool is_fma = row.candidate.impl == measure::fma_ceiling;
      if (!row.failure.empty() || (!is_fma && row.candidate.impl != memory_ceiling)) continue;
      const Cost cost = row.problem->cost();
      (is_fma ? flops : bytes)
          .push_back((is_fma ? cost.flops : cost.bytes) / measure::median(row.seconds) / 1e9);
    }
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
void print_means(std::span<const bench::PeerRows> fields, const Ratios& shown) {
  std::vector<std::pair<std::string, std::vector<const bench::BenchRow*>>> groups;
  for (const bench::PeerRows& field : fields) {
    const std::string label = workload_of(field.front().row);
    const size_t dot = label.find_first_of(". ");
    const std::string name = dot == std::string::npos ? "others" : label.substr(0, dot);
    auto group = std::ranges::find(groups, name, [](const auto& named) { return named.first; });
    if (group == groups.end()) group = groups.insert(group, {name, {}});
    group->second.push_back(&field.front().row);
  }
  Columns columns("lr" + std::string(shown.size(), 'r'));
  Names headings{"geometric mean of", "workloads"};
  for (const Ratio& ratio : shown) headings.emplace_back(ratio.heading);
  columns.add(headings);
  for (const auto& [name, rows] : groups) {
    Names cells{name, std::to_string(rows.size())};
    for (const auto& [counter, heading] : shown) {
      double logarithms = 0;
      double count = 0;
      for (const bench::BenchRow* row : rows) {
        if (!row->failure.empty() || !row->counters.contains(counter)) continue;
        logarithms += std::log(row->counters.at(counter));
        ++count;
      }
      cells.push_back(count == 0 ? "-" : ratio_text(counter, std::exp(logarithms / count)));
    }
    columns.add(cells);
  }
  fmt::print("\n");
  fmt::print("{}", columns.text());
}

}  // namespace

void print_fields(std::span<const bench::PeerRows> fields, const Suite& suite) {
  const Ratios shown = ratios_in(fields);
  Columns columns("llllrr" + std::string(shown.size(), 'r') + "l");
  Names headings{"workload", "implementation", "source", "cache", "median", "rate"};
  for (const Ratio& ratio : shown) headings.emplace_back(ratio.heading);
  headings.emplace_back("knobs");
  columns.add(headings);
  for (size_t i = 0; i < fields.size(); ++i) {
    for (const bench::PeerRow& entry : fields[i]) columns.add(cells_of(entry, suite[i].cache, shown));
  }
  fmt::print("{}", columns.text());
  print_ceilings(fields);
  if (fields.size() > 1) print_means(fields, shown);
}

}  // namespace temper::cli
