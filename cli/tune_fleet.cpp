#include "cli/tune_fleet.h"

#include <algorithm>
#include <set>

#include "cli/fleet/fleet.h"
#include "cli/interrupts.h"
#include "schedules/dispatch/table/table_changes.h"
#include "schedules/dispatch/table/table_file.h"
#include "tuner/store/store_merge.h"
#include "tuner/store/trial_store.h"

namespace temper::cli {
namespace {

// With --fresh they get none, so that a shard can always resume from what it has.
void give_trials(const std::vector<const FleetMember*>& members, const TuningFlags& given) {
  if (!std::filesystem::exists(given.store)) return;
  std::vector<tuner::StorePart> parts;
  for (const FleetMember* member : given.fresh ? std::vector<const FleetMember*>() : members) {
    parts.push_back({member->shard.store()});
    for (const SuiteItem& item : member->suite) parts.back().workloads.push_back(item.workload.key());
  }
  tuner::share_out_trials(given.store, parts);
}

// An entry that a shard left as it was is no change, but may have gone from the table since the fleet began.
void restore_entries(Table& table, const Table& own, const ShardResult& result) {
  std::set<std::tuple<std::string, std::string, int, std::string>> tuned;
  for (const Json& row : result.document["workloads"])
    tuned.emplace(row["workload"], row["device"], row["threads"], row["cache"]);
  for (const TableEntry* entry : own.entries()) {
    const auto& [device, threads, cache] = entry->conditions;
    if (table.find(entry->conditions, entry->workload) == nullptr &&
        tuned.contains({entry->workload, device.text(), threads, cache}))
      table.put(*entry);
  }
}

// The table comes first, since it is what the user is waiting for. A damaged shard holds up no other.
void merge_shards(const Fleet& fleet, const Scope& scope, const TuningFlags& given) {
  const OpTable& ops = scope.registry.ops();
  Names damage;
  const auto for_each_at_rest = [&](FunctionRef<void(const FleetMember&)> merge) {
    for (const FleetMember& member : fleet.members()) {
      try {
        if (!member.state.is_active) merge(member);
      } catch (const InputError& error) {
        damage.push_back(fmt::format("{}; to run shard {} again, delete {}", error.what(), member.number,
                                     member.shard.folder().string()));
      }
    }
  };
  const Table start =
      fleet.members().empty() ? Table() : read_table(fleet.members().front().shard.starting_table(), ops);
  update_table(given.table.path(), ops, [&](Table& table) {
    for_each_at_rest([&](const FleetMember& member) {
      if (!exists(member.shard.table())) return;
      const Table own = read_table(member.shard.table(), ops);
      carry_changes(table, start, own, [&](const TableEntry& entry) { return scope.is_outdated(entry); });
      if (member.result) restore_entries(table, own, *member.result);
    });
  });
  tuner::open_trial_store(given.store);
  for_each_at_rest([&](const FleetMember& member) {
    if (exists(member.shard.store())) tuner::merge_store(member.shard.store(), given.store);
  });
  if (!damage.empty()) reject("{}", join(damage, "\n"));
}

}  // namespace

int tune_fleet(const Registry& registry, const Suite& suite, const TuningFlags& given,
               const FleetFlags& sharing) {
  const double start = measure::steady_seconds();
  const Scope scope = given.scopes(registry).front();
  check_before_tuning(given);
  const Table table = read_table_if_any(given.table.path(), registry.ops());
  Fleet fleet(sharing, scope, suite, {.takes_mixed_models = true, .table = table_text(table)});
  fleet.run([&](const std::vector<const FleetMember*>& members) { give_trials(members, given); });
  merge_shards(fleet, scope, given);

  Json whole =
      describe_tuning({{}, {given.table.path()}, measure::steady_seconds() - start, interrupts() > 0});
  for (const FleetMember& member : fleet.members()) {
    if (member.result) add_tuning(whole, member.result->document);
  }
  order_tuning(whole, suite);
  if (!fleet.is_done()) whole["interrupted"] = true;
  if (fleet.is_done() && whole["workloads"].empty() && !suite.empty()) {
    fleet.conclude();
    reject("the flags leave no workload an implementation");
  }
  print_tuning(whole, given.scope.json);
  return fleet.conclude();
}

void enter_tuning_shard(const Shard& shard, TuningFlags& given) {
  given.store = shard.store();
  given.table = {shard.table()};
  given.fresh = false;
  if (!exists(shard.table())) replace_file(shard.table(), {read_file(shard.starting_table(), INT64_MAX)});
}

}  // namespace temper::cli
