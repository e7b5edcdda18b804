#include "tuner/workloads/tune_workloads.h"

#include <algorithm>

#include "core/system/file_uses.h"
#include "core/system/host.h"
#include "measure/workers/worker_runner.h"
#include "schedules/dispatch/table/table_file.h"
#include "tuner/plugins.h"
#include "tuner/workloads/shortlist.h"
#include "tuner/workloads/table_entries.h"

namespace temper::tuner {
namespace {

constexpr double least_tuning_share = 0.5;  // Of the budget, however long it took to read the sources.

std::vector<WorkloadGroup> make_groups(const TuneRun& run, Suite workloads) {
  const std::vector<Scope> scopes = scopes_of(run.request);
  for (SuiteItem& item : workloads) item.cache = scopes.front().with(item.cache).target.cache;
  workloads = merge_duplicates(std::move(workloads));
  std::vector<WorkloadGroup> groups;
  for (const Scope& scope : scopes) {
    Suite warm = &scope == &scopes.back() ? std::exchange(workloads, {}) : workloads;
    // A long one is fitted as its shortlist is drawn up.
    if (warm.size() <= least_shortlist)
      warm = fit_to_scope(scope, std::move(warm), run.progress, run.request.shards.is_partial());
    const auto is_cold = [](const SuiteItem& item) { return item.cache == Cache::cold; };
    Suite cold;
    std::ranges::copy_if(warm, std::back_inserter(cold), is_cold);
    std::erase_if(warm, is_cold);
    if (!warm.empty()) groups.push_back({scope.with(Cache::warm), std::move(warm)});
    if (!cold.empty()) groups.push_back({scope.with(Cache::cold), std::move(cold)});
  }
  return groups;
}

// It takes that share of what is left of the budget, and no less than `least_seconds`.
void tune_group(TuneRun& run, WorkloadGroup& group, double share, double least_seconds) {
  const TuneRequest& request = run.request;
  const Scope& scope = group.scope;
  measure::WorkerRunner runner(scope.target, request.seed, scope.registry.plugins(), run.progress);
  const double reading_start = run.budget.elapsed();
  const Table before = read_table_if_any(request.table.path(), scope.registry.ops());
  // At the end the table is read once more, and written.
  const double updating_seconds = 1.5 * (run.budget.elapsed() - reading_start);
  TrialStore store(request.store,
                   build_of(scope.registry) + (scope.target.gpu ? ", " + scope.toolchain() : ""),
                   scope.conditions);
  const auto seconds = [&] { return std::max(share * run.budget.left() - updating_seconds, least_seconds); };
  const auto known = request.fresh ? std::unordered_set<std::string>() : store.problems(store.context().id);
  Suite unreached = keep_shortlist(scope, group.suite, known, seconds(), run.progress);
  std::vector<Task> tasks;
  tasks.reserve(group.suite.size());
  for (const SuiteItem& item : group.suite) tasks.push_back(make_task(scope, item, before, request.fresh));
  measure::Budget budget = stoppable_budget(seconds(), *request.stop);
  run.announce(counted(std::ssize(tasks) + std::ssize(unreached), "workload"),
               std::round(10 * budget.total()) / 10, scope);
  if (scope.target.threads > host::usable_cpus())
    run.progress.message("note: this process may use only {}", counted(host::usable_cpus(), "CPU"));
  run.result.totals.unreached += std::ssize(unreached);
  if (!unreached.empty()) run.result.unreached.push_back({scope.conditions, std::move(unreached)});

  const std::vector<TaskResult> results = run.run_tasks(scope, tasks, runner, store, budget);
  update_table(request.table.path(), scope.registry.ops(),
               [&](Table& table) { apply_results(table, scope, group.suite, tasks, results, run.progress); });
  if (request.record.empty()) return;
  run.write_record(results.front().kept_trials);
  if (!results.front().is_finished || request.search == SearchOptions().name)
    run.progress.message(
        "note: that may not be the whole space; go on with --search exhaustive, until it ends early");
}

}  // namespace

std::vector<Scope> scopes_of(const TuneRequest& request) {
  std::vector<Scope> scopes;
  for (const int threads : request.scope.target.thread_counts()) {
    ScopeOptions options = request.scope;
    options.target.threads = std::to_string(threads);
    scopes.push_back(options.resolve_for_timing(request.registry));
  }
  if (scopes.size() > 1 && scopes.front().target.gpu)
    reject("--threads lists several counts, but a GPU's entries have none");
  return scopes;
}

void check_table_and_store(const TuneRequest& request) {
  for (const Path& path : {request.table.path(), Path(request.store)}) {
    if (is_stream(path)) reject("{} is not a regular file", path.string());
  }
  claim_output("--table", request.table.path(), FileKind::table);
  claim_output("--store", request.store, FileKind::store);
}

void tune_groups(TuneRun& run, std::vector<WorkloadGroup>& groups) {
  const TuneRequest& request = run.request;
  if (!request.record.empty()) {
    if (groups.size() != 1 || groups.front().suite.size() > 1)
      reject("--record writes one space, so it needs one workload and one thread count");
    claim_output("--record", request.record);
  }
  check_table_and_store(request);
  // A shard with no workloads leaves both files too, for the merge that follows.
  if (groups.empty()) {
    open_trial_store(request.store);
    if (!exists(request.table.path())) replace_file(request.table.path(), {table_text({})});
    return;
  }
  double workloads_left = 0;
  for (const WorkloadGroup& group : groups) workloads_left += static_cast<double>(group.suite.size());
  const double all_workloads = workloads_left;
  for (size_t i = 0; i < groups.size(); ++i) {
    const auto workloads = static_cast<double>(groups[i].suite.size());
    tune_group(run, groups[i], workloads / workloads_left,
               least_tuning_share * run.budget.total() * workloads / all_workloads);
    workloads_left -= workloads;
    while (run.budget.interrupted() && groups.size() > i + 1) groups.pop_back();
  }
  if (request.shards.as_shard.empty() && run.result.problems.empty() && run.result.unreached.empty())
    reject("the flags leave no workload an implementation");
}

void tune_workloads(TuneRun& run, Suite suite) {
  std::vector<WorkloadGroup> groups = make_groups(run, std::move(suite));
  tune_groups(run, groups);
}

}  // namespace temper::tuner
