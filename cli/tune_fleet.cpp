#include "cli/tune_fleet.h"

#include <algorithm>

#include "cli/fleet/fleet.h"
#include "cli/interrupts.h"
#include "schedules/dispatch/table_changes.h"
#include "schedules/dispatch/table_file.h"
#include "tuner/store/store_merge.h"

namespace temper::cli {
namespace {

// The table as it was when the fleet first started.
Path starting_table(const Path& fleet_folder) { return fleet_folder / "table.json"; }

void equip_shards(const Fleet& fleet, const OpTable& ops, const TuningFlags& given) {
  replace_file(starting_table(fleet.folder()), {table_text(read_table_if_any(given.table.path(), ops))});
  if (!std::filesystem::exists(given.store)) return;
  std::vector<StorePart> parts;
  for (const FleetMember& member : fleet.members()) {
    parts.push_back({member.shard.store()});
    for (const SuiteItem& item : member.suite) parts.back().workloads.push_back(item.workload.key());
  }
  share_out_trials(given.store, parts);
}

// The table comes first, since it is what the user is waiting for.
void merge_shards(const Fleet& fleet, const Scope& scope, const TuningFlags& given) {
  const OpTable& ops = scope.registry.ops();
  std::vector<const Shard*> at_rest;
  for (const FleetMember& member : fleet.members()) {
    if (!member.state.is_active) at_rest.push_back(&member.shard);
  }
  const Table start = read_table_if_any(starting_table(fleet.folder()), ops);
  update_table(given.table.path(), ops, [&](Table& table) {
    for (const Shard* shard : at_rest) {
      if (!exists(shard->table())) continue;
      carry_changes(table, start, read_table(shard->table(), ops),
                    [&](const TableEntry& entry) { return scope.is_outdated(entry); });
    }
  });
  for (const Shard* shard : at_rest) {
    if (exists(shard->store())) merge_store(shard->store(), given.store);
  }
}

}  // namespace

int tune_fleet(const Registry& registry, const Suite& suite, const TuningFlags& given,
               const FleetFlags& sharing) {
  const double start = steady_seconds();
  ScopeFlags flags = given.scope;
  flags.target.threads = std::to_string(given.scope.target.thread_counts().front());
  const Scope scope = flags.resolve_for_timing(registry);
  check_before_tuning(given);
  Fleet fleet(sharing, scope, suite, {.takes_mixed_models = true});
  fleet.run([&] { equip_shards(fleet, registry.ops(), given); });
  merge_shards(fleet, scope, given);

  Json whole = describe_tuning({{}, {given.table.path()}, steady_seconds() - start, interrupts() > 0});
  for (const FleetMember& member : fleet.members()) {
    if (member.result) add_tuning(whole, member.result->document);
  }
  order_tuning(whole, suite);
  if (!fleet.is_done()) whole["interrupted"] = true;
  print_tuning(whole, given.scope.json);
  const int status = fleet.conclude();
  if (fleet.is_done() && whole["workloads"].empty() && !suite.empty())
    reject("the flags leave no workload an implementation");
  return status;
}

void enter_tuning_shard(const Shard& shard, TuningFlags& given) {
  given.store = shard.store();
  given.table = {shard.table()};
  if (!exists(shard.table()))
    replace_file(shard.table(), {read_file(starting_table(shard.folder().parent_path()), INT64_MAX)});
}

}  // namespace temper::cli
