#include <algorithm>

#include "tuner/workloads/tune_workloads.h"

namespace temper::tuner {
namespace {

// A group for each thread count and cache mode that has stale entries which can be measured here.
std::vector<WorkloadGroup> stale_groups(const Scope& scope, const Table& table,
                                        const ProgressCallback& progress) {
  std::vector<WorkloadGroup> groups;
  std::map<std::string, int64_t> left_alone;  // By reason.
  for (const TableEntry* entry : table.entries()) {
    const std::optional<Scope> own = scope.of_entry(*entry);
    const Staleness staleness = scope.staleness(*entry);
    if (!own) {
      ++left_alone[fmt::format("for {}, which is not the --target", entry->conditions.device.text())];
    } else if (staleness.is_foreign) {
      ++left_alone["with an op or implementation that this build lacks"];
    } else if (staleness.reasons.empty()) {
      continue;
    } else if (own->conditions.threads > scope.conditions.threads) {
      ++left_alone["tuned with more threads than --threads allows"];
    } else if (BoundStrategy(scope.registry, *entry->parsed, own->target, scope.filter).leader() == nullptr) {
      ++left_alone["for which the flags leave no implementation"];
    } else {
      progress.message("stale: {}: {}", entry->workload, join(staleness.reasons, "; "));
      if (groups.empty() || groups.back().scope.conditions != own->conditions) groups.push_back({*own});
      groups.back().suite.push_back({*entry->parsed, entry->workload, 1, own->target.cache});
    }
  }
  for (const auto& [reason, count] : left_alone)
    progress.message("note: left alone: {} {}", counted(count, "workload"), reason);
  return groups;
}

int64_t count_stale(const std::vector<WorkloadGroup>& groups, const Table& table) {
  int64_t count = 0;
  for (const WorkloadGroup& group : groups) {
    count += std::ranges::count_if(group.suite, [&](const SuiteItem& item) {
      const TableEntry* entry = table.find(group.scope.conditions, item.workload.key());
      return entry != nullptr && !group.scope.staleness(*entry).reasons.empty();
    });
  }
  return count;
}

}  // namespace

void refresh_table(TuneRun& run) {
  const TuneRequest& request = run.request;
  const OpTable& ops = request.registry.ops();
  const Scope scope = request.scope.resolve_for_timing(request.registry);
  std::vector<WorkloadGroup> groups = stale_groups(scope, request.table.read(ops), run.progress);
  if (groups.empty()) return;
  tune_groups(run, groups);
  const int64_t left = run.result.totals.unreached + count_stale(groups, request.table.read(ops));
  if (left == 0) return;
  run.progress.message("{} still stale: give a longer --budget", counted(left, "workload"));
  run.result.ending = std::max(run.result.ending, Ending::inconclusive);
}

}  // namespace temper::tuner
