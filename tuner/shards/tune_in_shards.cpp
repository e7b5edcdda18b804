#include "tuner/shards/tune_in_shards.h"

#include <algorithm>
#include <set>

#include "schedules/dispatch/table/ranking_json.h"
#include "schedules/dispatch/table/table_changes.h"
#include "schedules/dispatch/table/table_file.h"
#include "tuner/shards/launcher.h"
#include "tuner/store/store_merge.h"
#include "tuner/store/trial_store.h"
#include "tuner/workloads/tune_workloads.h"

namespace temper::tuner {

// A result on its way from a shard to the launcher. Both are the same build, so this is no lasting format.
TEMPER_JSON_FIELDS(TuneTotals, trials, failed_trials, resumed_trials, races, thinking_seconds, unreached)
TEMPER_JSON_FIELDS(ProblemResult, name, workload, count, device, is_gpu, threads, cache, flops, bytes, status,
                   trials, is_finished, reached_trial_limit, too_slow, was_under_load, keeps_entry, error,
                   remark, default_impl, default_error)

namespace {

Json problems_to_json(const std::vector<ProblemResult>& problems) {
  Json rows = Json::array();
  for (const ProblemResult& problem : problems) {
    rows.push_back(problem);
    if (problem.ranking) rows.back()["ranking"] = *problem.ranking;
  }
  return rows;
}

ProblemResult problem_from_json(const Json& row) {
  auto problem = row.get<ProblemResult>();
  if (row.contains("ranking")) problem.ranking = row["ranking"].get<Ranking>();
  return problem;
}

// In a fresh run they get none, so that a shard can always resume from what it has.
void give_trials(const std::vector<const LaunchedShard*>& shards, const TuneRequest& request) {
  if (!std::filesystem::exists(request.store)) return;
  std::vector<StorePart> parts;
  for (const LaunchedShard* launched : request.fresh ? std::vector<const LaunchedShard*>() : shards) {
    parts.push_back({launched->shard.store()});
    for (const SuiteItem& item : launched->suite) parts.back().workloads.push_back(item.workload.key());
  }
  share_out_trials(request.store, parts);
}

// An entry that a shard left as it was is no change, but may have gone from the table since the launch.
void restore_entries(Table& table, const Table& own, const ShardResult& result) {
  std::set<std::tuple<std::string, std::string, int, std::string>> tuned;
  for (const Json& row : result.document["problems"])
    tuned.emplace(row["workload"], row["device"], row["threads"], row["cache"]);
  for (const TableEntry* entry : own.entries()) {
    const auto& [device, threads, cache] = entry->conditions;
    if (table.find(entry->conditions, entry->workload) == nullptr &&
        tuned.contains({entry->workload, device.text(), threads, cache}))
      table.put(*entry);
  }
}

// The table comes first, since it is what the user is waiting for. A damaged shard holds up no other.
void merge_shards(const ShardLauncher& launcher, const Scope& scope, const TuneRequest& request) {
  const OpTable& ops = scope.registry.ops();
  Names damage;
  const auto for_each_at_rest = [&](FunctionRef<void(const LaunchedShard&)> merge) {
    for (const LaunchedShard& launched : launcher.shards()) {
      try {
        if (!launched.state.is_active) merge(launched);
      } catch (const InputError& error) {
        damage.push_back(fmt::format("{}; to run shard {} again, delete {}", error.what(), launched.number,
                                     launched.shard.folder().string()));
      }
    }
  };
  const Table start =
      launcher.shards().empty() ? Table() : read_table(launcher.shards().front().shard.starting_table(), ops);
  update_table(request.table.path(), ops, [&](Table& table) {
    for_each_at_rest([&](const LaunchedShard& launched) {
      if (!exists(launched.shard.table())) return;
      const Table own = read_table(launched.shard.table(), ops);
      carry_changes(table, start, own, [&](const TableEntry& entry) { return scope.is_outdated(entry); });
      if (launched.result) restore_entries(table, own, *launched.result);
    });
  });
  open_trial_store(request.store);
  for_each_at_rest([&](const LaunchedShard& launched) {
    if (exists(launched.shard.store())) merge_store(launched.shard.store(), request.store);
  });
  if (!damage.empty()) reject("{}", join(damage, "\n"));
}

}  // namespace

void tune_in_shards(TuneRun& run, const Suite& suite) {
  const TuneRequest& request = run.request;
  const Scope scope = scopes_of(request).front();
  check_table_and_store(request);
  const Table table = read_table_if_any(request.table.path(), request.registry.ops());
  ShardLauncher launcher(request.shards, scope, suite,
                         {.takes_mixed_models = true, .table = table_text(table)}, run.progress,
                         *request.stop);
  launcher.run([&](const std::vector<const LaunchedShard*>& shards) { give_trials(shards, request); });
  merge_shards(launcher, scope, request);

  TuneResult& result = run.result;
  for (const LaunchedShard& launched : launcher.shards()) {
    if (!launched.result) continue;
    const Json& document = launched.result->document;
    result.totals += document["totals"].get<TuneTotals>();
    for (const Json& problem : document["problems"]) result.problems.push_back(problem_from_json(problem));
  }
  std::unordered_map<std::string, size_t> places;
  for (const SuiteItem& item : suite) places.emplace(item.label, places.size());
  std::ranges::stable_sort(result.problems, {},
                           [&](const ProblemResult& problem) { return places[problem.name]; });
  result.is_cut_short = !launcher.is_done();
  result.ending = launcher.conclude();
  if (launcher.is_done() && result.problems.empty() && !suite.empty())
    reject("the flags leave no workload an implementation");
}

TuneResult tune_as_shard(TuneRequest request, FunctionRef<TuneResult(const TuneRequest&)> tune_part) {
  const ShardRun held(request.shards, request.registry);
  const Shard& shard = held.shard();
  request.store = shard.store();
  request.table = {shard.table()};
  request.fresh = false;
  if (!exists(shard.table())) replace_file(shard.table(), {read_file(shard.starting_table(), INT64_MAX)});
  TuneResult result = tune_part(request);
  shard.write_result(
      {result.ending, {{"totals", result.totals}, {"problems", problems_to_json(result.problems)}}});
  return result;
}

}  // namespace temper::tuner
