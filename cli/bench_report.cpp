#include "cli/bench_report.h"

#include <algorithm>

#include "bench/peers/peers.h"
#include "cli/commands/commands.h"
#include "cli/print/output.h"
#include "measure/sampling/statistics.h"
#include "schedules/peers/peers.h"

namespace temper::cli {
namespace {

std::string implementation_of(const tuner::BenchResult& result) {
  return split(result.candidate, " ").front();
}

}  // namespace

void print_bench_results(const std::vector<tuner::BenchResult>& results) {
  Columns columns("lrlllrrrrl");
  columns.add(
      {"workload", "count", "implementation", "source", "cache", "median", "fastest", "slowest", "rate"});
  double total_seconds = 0;
  for (const tuner::BenchResult& result : results) {
    Names cells{result.label, std::to_string(result.count), implementation_of(result), result.source,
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
  if (results.size() > 1) columns.add({"total, by count", "", "", "", "", format_seconds(total_seconds)});
  fmt::print("{}", columns.text());
}

int report_failures(const std::vector<tuner::BenchResult>& results) {
  const bool has_peers = std::ranges::adjacent_find(results, {}, &tuner::BenchResult::label) != results.end();
  int status = exit_fine;
  for (const tuner::BenchResult& result : results) {
    if (result.failure.empty()) continue;
    const std::string implementation = implementation_of(result);
    fmt::print(stderr, "temper: {}{}: {}\n", result.label, has_peers ? "/" + implementation : "",
               result.failure);
    // What a peer gets wrong or can't do is no fault of temper's.
    if (!is_peer_name(implementation)) status = exit_failed;
  }
  return status;
}

}  // namespace temper::cli
