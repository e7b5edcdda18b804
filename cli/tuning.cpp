#include "cli/tuning.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "cli/interrupts.h"
#include "cli/plugins.h"
#include "cli/progress.h"
#include "cli/verbs.h"
#include "core/host.h"
#include "schedules/dispatch/table_changes.h"
#include "schedules/dispatch/table_file.h"
#include "tuner/measure/op_problem.h"
#include "tuner/measure/worker_runner.h"
#include "tuner/search/recorded_space.h"

namespace temper::cli {
namespace {

constexpr double usual_budget_seconds = 60;
constexpr int max_failures_shown = 20;

bool admits(const Problem& problem, const Candidate& candidate) {
  return std::ranges::any_of(problem.variants(), [&](const Variant& variant) {
    return variant.name == candidate.impl && !variant.space.violation(candidate.knobs);
  });
}

Task make_task(const Scope& scope, const SuiteItem& item, const Table& table, bool fresh) {
  Task task{.problem = std::make_unique<OpProblem>(scope.registry, item.workload, scope.target, scope.filter),
            .label = item.label,
            .count = item.count,
            .fresh = fresh};
  const TableEntry* entry = table.find(scope.conditions, item.workload.key());
  const Selection serving = scope.select(item.workload, table);
  if (serving.entry != nullptr) task.suggestion = serving.chosen;
  if (entry == nullptr) return task;
  task.incumbent = entry->ranking;
  // It defends as it would run, with any knobs that were added since.
  const bool serves = serving.entry == entry && &serving.timed() == &entry->ranking.winner;
  if (serves) task.incumbent->winner.candidate = serving.chosen;
  const Staleness staleness = scope.staleness(*entry);
  task.incumbent_is_left_out = !serves && !staleness.is_foreign && staleness.reasons.empty() &&
                               !admits(*task.problem, entry->ranking.winner.candidate);
  task.fresh = fresh || staleness.library_changed;
  return task;
}

// An entry that is current and has not been beaten keeps its line, times and all.
void apply_results(Table& table, const TunePart& part) {
  const Scope& scope = part.scope;
  const std::string toolchain = scope.toolchain();
  for (size_t i = 0; i < part.tasks.size(); ++i) {
    const TaskResult& result = part.result.tasks[i];
    const Workload& workload = part.suite[i].workload;
    const std::string key = workload.key();
    const std::optional<Ranking>& ranking =
        result.kind == TaskResult::Kind::kept ? result.remeasured : result.ranking;
    if (!ranking) {
      if (result.incumbent_failed) table.erase(scope.conditions, key);
      continue;
    }
    const TableEntry* old = table.find(scope.conditions, key);
    if (old != nullptr &&
        (result.kind == TaskResult::Kind::kept || has_same_winners(old->ranking, *ranking)) &&
        scope.staleness(*old).reasons.empty())
      continue;
    table.put({scope.conditions, key, *ranking, toolchain,
               library_of(scope.registry, workload, scope.target, ranking->winner.candidate.impl)});
  }
}

void warn_if_narrowed(const Scope& scope, const Suite& suite) {
  if (!scope.filter.narrows()) return;
  for (const SuiteItem& item : suite) {
    const auto choice = [&](const Filter& filter) {
      return select(scope.registry, item.workload, scope.target, filter, {}, {}).chosen;
    };
    if (choice(scope.filter) == choice({})) continue;
    fmt::print(
        stderr,
        "note: the flags leave out the plevel choice for {}, so its entry may be slower than no table\n",
        item.label);
    return;
  }
}

// It takes that share of what is left of the budget.
void tune_part(TunePart& part, Budget& whole, double share, const TuningFlags& given) {
  const Scope& scope = part.scope;
  WorkerRunner runner(scope.target, given.seed, scope.registry.plugins());
  const Table before = read_table_if_any(given.table.path(), scope.registry.ops());
  for (const SuiteItem& item : part.suite) part.tasks.push_back(make_task(scope, item, before, given.fresh));
  TrialStore store(given.store,
                   build_fingerprint() + plugin_fingerprint(scope.registry) +
                       (scope.target.gpu ? ", " + scope.toolchain() : ""),
                   scope.conditions);
  Budget budget(share * std::max(whole.left(), 0.0), interrupts);
  fmt::print(stderr, "tuning {} for {:g} s on {}, {}\n", counted(std::ssize(part.tasks), "workload"),
             std::round(10 * budget.total()) / 10, scope.conditions.device.text(), part.conditions_text());
  if (scope.target.threads > host::usable_cpus()) {
    fmt::print(stderr, "note: this process may use only {}\n", counted(host::usable_cpus(), "CPU"));
  }
  warn_if_narrowed(scope, part.suite);
  part.result = tune_with_progress(part.tasks, runner, store, budget, given);
  update_table(given.table.path(), scope.registry.ops(), [&](Table& table) { apply_results(table, part); });
}

}  // namespace

void TuningFlags::declare(Flags& flags) {
  flags.duration("--budget", budget_seconds,
                 "The most wall-clock time for the whole run, such as 30s or 5m; default: 60s");
  table.declare(flags);
  flags.text("--store", "FILE", store,
             "The trial store, which a run resumes and learns from; default: temper.db");
  flags.text("--search", join(search_names(), "|"), search, "How knobs are chosen; default: " + search);
  declare_seed(flags, seed);
  scope.declare(flags);
}

std::vector<Scope> TuningFlags::scopes(const Registry& registry) const {
  std::vector<Scope> found;
  for (const int threads : scope.target.thread_counts()) {
    ScopeFlags flags = scope;
    flags.target.threads = std::to_string(threads);
    found.push_back(flags.resolve_for_timing(registry));
  }
  if (found.size() > 1 && found.front().target.gpu)
    reject("--threads lists several counts, but a GPU's entries have none");
  return found;
}

void check_before_tuning(const TuningFlags& given) {
  make_search({}, {given.search});
  for (const Path& path : {given.table.path(), Path(given.store)}) {
    if (is_stream(path)) reject("{} is not a regular file", path.string());
    check_writable(path);
  }
  if (resolved(given.table.path()) == resolved(given.store))
    reject("--table and --store both name {}", given.store);
}

Budget start_budget(const TuningFlags& given) {
  return Budget(given.budget_seconds > 0 ? given.budget_seconds : usual_budget_seconds, interrupts);
}

TuneResult tune_with_progress(std::span<const Task> tasks, Runner& runner, TrialStore& store, Budget& budget,
                              const TuningFlags& given) {
  catch_interrupts();
  ProgressLine line;
  bool said_stopping = false;
  int failures = 0;
  const auto on_progress = [&](const Progress& progress) {
    if (budget.interrupted() && !std::exchange(said_stopping, true)) {
      line.note(
          "interrupted: confirming the best so far, then writing the results; interrupt again to skip that");
    }
    if (!line.is_due()) return;
    line.show(
        budget.elapsed() / budget.total(),
        fmt::format("{:.0f}/{:.0f} s, {}, {} failed, {}: {}", budget.elapsed(), budget.total(),
                    counted(progress.trials, "trial"), progress.failed, progress.phase, progress.label));
  };
  const auto on_failure = [&](const Task& task, const Trial& trial) {
    if (++failures <= max_failures_shown)
      line.note(fmt::format("{}: {}: {}", task.label, trial.candidate.text(), trial.outcome.text()));
    if (failures == max_failures_shown) line.note("further failed trials go only to the store");
  };
  return temper::tune(tasks, runner, store, budget,
                      {.search = given.search,
                       .seed = static_cast<uint64_t>(given.seed),
                       .keeps_trials = given.keeps_trials,
                       .on_progress = on_progress,
                       .on_failure = on_failure});
}

// With several implementations, which one runs is one more knob.
void write_record(const std::vector<Trial>& trials, const Path& path) {
  if (trials.empty()) fail("no trial finished, so {} is not written", path.string());
  const bool is_mixed = std::ranges::any_of(
      trials, [&](const Trial& t) { return t.candidate.impl != trials.front().candidate.impl; });
  Record record;
  for (const Trial& trial : trials) {
    record.push_back({trial.candidate.knobs, trial.outcome.time()});
    if (is_mixed || trial.candidate.knobs.empty()) record.back().point.set("impl", trial.candidate.impl);
  }
  replace_file(path, {record_text(record, "impl")});
  fmt::print(stderr, "wrote {} to {}\n", counted(std::ssize(record), "row"), path.string());
}

int report_tuning(const TuneReport& report, const TuningFlags& given, bool has_failed) {
  const Json document = describe_tuning(report);
  int status = has_failed ? exit_failed : exit_fine;
  if (report.interrupted) status = interrupted_status();
  given.on_report ? given.on_report(status, document) : print_tuning(document, given.scope.json);
  return status;
}

int tune_parts(std::deque<TunePart>& parts, Budget& budget, const TuningFlags& given) {
  check_before_tuning(given);
  double workloads_left = 0;
  for (const TunePart& part : parts) workloads_left += static_cast<double>(part.suite.size());
  // A shard with no workloads leaves both files too, for the merge that follows.
  if (parts.empty()) {
    open_trial_store(given.store);
    if (!exists(given.table.path())) replace_file(given.table.path(), {table_text({})});
  }
  bool has_failed = false;
  for (size_t i = 0; i < parts.size(); ++i) {
    const auto workloads = static_cast<double>(parts[i].suite.size());
    tune_part(parts[i], budget, workloads / workloads_left, given);
    workloads_left -= workloads;
    has_failed = has_failed ||
                 std::ranges::count(parts[i].result.tasks, TaskResult::Kind::failed, &TaskResult::kind) != 0;
    while (budget.interrupted() && parts.size() > i + 1) parts.pop_back();
  }

  return report_tuning({parts, {given.table.path()}, budget.elapsed(), budget.interrupted()}, given,
                       has_failed);
}

}  // namespace temper::cli
