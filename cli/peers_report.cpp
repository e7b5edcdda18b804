#include "cli/peers_report.h"

#include "bench/peers.h"
#include "cli/output.h"
#include "tuner/measure/op_problem.h"
#include "tuner/measure/statistics.h"

namespace temper::cli {

void print_peer_rows(std::span<const BenchRow> rows) {
  const bool has_copy =
      std::ranges::any_of(rows, [](const BenchRow& row) { return row.candidate.impl == copy_peer; });
  Columns columns("lllrrrrl");
  columns.add({"workload", "implementation", "source", "median", "rate", "x library",
               has_copy ? "x copy" : "", "knobs"});
  for (const BenchRow& row : rows) {
    Names cells{row.label.substr(0, row.label.find('/')), row.candidate.impl, row.source};
    const auto ratio = [&](const char* name) {
      return row.counters.contains(name) ? fmt::format("{:.2f}", row.counters.at(name)) : "-";
    };
    if (row.failure.empty()) {
      const double seconds = median(row.seconds);
      const Cost cost = row.problem->cost();
      cells.insert(cells.end(),
                   {format_seconds(seconds),
                    format_rate(row.candidate.impl == copy_peer ? Cost{0, cost.bytes} : cost, seconds),
                    ratio(over_library), has_copy ? ratio(over_copy) : "", row.candidate.knobs.text()});
    } else {
      cells.emplace_back("FAILED");
    }
    columns.add(std::move(cells));
  }
  columns.print();
}

}  // namespace temper::cli
