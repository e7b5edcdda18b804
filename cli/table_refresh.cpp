#include <algorithm>
#include <nlohmann/json.hpp>

#include "cli/table_verbs.h"
#include "cli/tuning.h"
#include "cli/commands/commands.h"

namespace temper::cli {
namespace {

// A part for each thread count and cache mode that has stale entries which can be measured here.
std::deque<TunePart> stale_parts(const Scope& scope, const Table& table) {
  std::deque<TunePart> parts;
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
      fmt::print(stderr, "stale: {}: {}\n", entry->workload, join(staleness.reasons, "; "));
      if (parts.empty() || parts.back().scope.conditions != own->conditions) parts.push_back({*own});
      parts.back().suite.push_back({*entry->parsed, entry->workload, 1, own->target.cache});
    }
  }
  for (const auto& [reason, count] : left_alone)
    fmt::print(stderr, "note: left alone: {} {}\n", counted(count, "workload"), reason);
  return parts;
}

int64_t count_stale(const std::deque<TunePart>& parts, const Table& table) {
  int64_t count = 0;
  for (const TunePart& part : parts) {
    count += std::ssize(part.unreached);
    count += std::ranges::count_if(part.suite, [&](const SuiteItem& item) {
      const TableEntry* entry = table.find(part.scope.conditions, item.workload.key());
      return entry != nullptr && !part.scope.staleness(*entry).reasons.empty();
    });
  }
  return count;
}

int refresh_table(const Registry& registry, const TuningFlags& given) {
  measure::Budget budget = start_budget(given);
  const Scope scope = given.scope.resolve_for_timing(registry);
  std::deque<TunePart> parts = stale_parts(scope, given.table.read(registry.ops()));
  if (!parts.empty()) {
    const int status = tune_parts(parts, budget, given);
    const int64_t left = count_stale(parts, given.table.read(registry.ops()));
    if (left > 0) fmt::print(stderr, "{} still stale: give a longer --budget\n", counted(left, "workload"));
    return status == exit_fine && left > 0 ? exit_inconclusive : status;
  }
  if (given.scope.json) {
    print_tuning(describe_tuning({parts, {given.table.path()}, budget.elapsed(), false}), true);
  } else {
    fmt::print("nothing in {} to refresh here\n", given.table.path().string());
  }
  return exit_fine;
}

}  // namespace

void add_table_refresh(Flags& parent, const Registry& registry) {
  Flags& flags = parent.command("refresh", "Race this device's stale entries again, from their old winners");
  const auto given = std::make_shared<TuningFlags>(
      TuningFlags{.fresh = true, .status_if_nothing_measured = exit_inconclusive});
  given->table.declare_positional(flags);
  given->declare(flags);
  flags.on_run([given, &registry] { return refresh_table(registry, *given); });
}

}  // namespace temper::cli
