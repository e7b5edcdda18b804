#include "cli/tuning.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "cli/interrupts.h"
#include "cli/plugins.h"
#include "cli/progress.h"
#include "cli/tune_entries.h"
#include "cli/tune_shortlist.h"
#include "cli/commands/commands.h"
#include "core/system/file_uses.h"
#include "core/system/host.h"
#include "measure/workers/timing_lock.h"
#include "measure/workers/worker_runner.h"
#include "schedules/dispatch/table/table_file.h"
#include "tuner/problems/recorded/recorded_space.h"

namespace temper::cli {
namespace {

constexpr double usual_budget_seconds = 60;
constexpr double least_tuning_share = 0.5;  // Of the budget, however long it took to read the sources.
constexpr int max_failures_shown = 20;

// It takes that share of what is left of the budget, and no less than `least_seconds`.
void tune_part(TunePart& part, measure::Budget& whole, double share, double least_seconds,
               const TuningFlags& given) {
  const Scope& scope = part.scope;
  measure::WorkerRunner runner(scope.target, given.seed, scope.registry.plugins());
  const double reading_start = whole.elapsed();
  const Table before = read_table_if_any(given.table.path(), scope.registry.ops());
  // At the end the table is read once more, and written.
  const double updating_seconds = 1.5 * (whole.elapsed() - reading_start);
  tuner::TrialStore store(given.store,
                          tuner::build_fingerprint() + plugin_fingerprint(scope.registry) +
                              (scope.target.gpu ? ", " + scope.toolchain() : ""),
                          scope.conditions);
  const auto seconds = [&] { return std::max(share * whole.left() - updating_seconds, least_seconds); };
  keep_shortlist(part, given.fresh ? std::unordered_set<std::string>() : store.problems(store.context().id),
                 seconds());
  for (const SuiteItem& item : part.suite) part.tasks.push_back(make_task(scope, item, before, given.fresh));
  measure::Budget budget(seconds(), interrupts);
  fmt::print(stderr, "tuning {} for {:g} s on {}, {}\n",
             counted(std::ssize(part.tasks) + std::ssize(part.unreached), "workload"),
             std::round(10 * budget.total()) / 10, scope.conditions.device.text(), part.conditions_text());
  if (scope.target.threads > host::usable_cpus()) {
    fmt::print(stderr, "note: this process may use only {}\n", counted(host::usable_cpus(), "CPU"));
  }
  part.result = tune_with_progress(part.tasks, runner, store, budget, given);
  update_table(given.table.path(), scope.registry.ops(), [&](Table& table) { apply_results(table, part); });
}

// A run that had nothing left to do is fine, and one whose workloads failed says so itself.
bool has_measured_nothing(const std::deque<TunePart>& parts) {
  bool has_work = false;
  for (const TunePart& part : parts) {
    if (part.result.totals.trials + part.result.totals.races > 0) return false;
    has_work = has_work || !part.unreached.empty() ||
               std::ranges::any_of(part.result.tasks, [](const tuner::TaskResult& task) {
                 return !task.is_finished && task.kind != tuner::TaskResult::Kind::failed;
               });
  }
  return has_work;
}

}  // namespace

void TuningFlags::declare(Flags& flags) {
  flags.duration("--budget", budget_seconds,
                 "The most wall-clock time for the whole run, such as 30s or 5m; default: 60s");
  table.declare(flags);
  flags.text("--store", "FILE", store,
             "The trial store, which a run resumes and learns from; default: temper.db");
  flags.text("--search", join(tuner::search_names(), "|"), search,
             "How knobs are chosen; default: " + search);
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
  tuner::make_search({}, {given.search});
  for (const Path& path : {given.table.path(), Path(given.store)}) {
    if (is_stream(path)) reject("{} is not a regular file", path.string());
  }
  claim_output("--table", given.table.path(), FileKind::table);
  claim_output("--store", given.store, FileKind::store);
}

measure::Budget start_budget(const TuningFlags& given) {
  return measure::Budget(given.budget_seconds > 0 ? given.budget_seconds : usual_budget_seconds, interrupts);
}

tuner::TuneResult tune_with_progress(std::span<const tuner::Task> tasks, measure::Runner& runner,
                                     tuner::TrialStore& store, measure::Budget& budget,
                                     const TuningFlags& given) {
  catch_interrupts();
  ProgressLine line;
  bool said_stopping = false;
  int failures = 0;
  const auto on_progress = [&](const tuner::Progress& progress) {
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
  const auto on_failure = [&](const tuner::Task& task, const measure::Trial& trial) {
    if (++failures <= max_failures_shown)
      line.note(fmt::format("{}: {}: {}", task.label, trial.candidate.text(), trial.outcome.text()));
    if (failures == max_failures_shown) line.note("further failed trials go only to the store");
  };
  return tuner::tune(tasks, runner, store, budget,
                     {.search = given.search,
                      .seed = static_cast<uint64_t>(given.seed),
                      .keeps_trials = given.keeps_trials,
                      .on_progress = on_progress,
                      .on_failure = on_failure});
}

// With several implementations, which one runs is one more knob.
void write_record(const std::vector<measure::Trial>& trials, const Path& path) {
  if (trials.empty()) fail("no trial finished, so {} is not written", path.string());
  const bool is_mixed = std::ranges::any_of(
      trials, [&](const measure::Trial& t) { return t.candidate.impl != trials.front().candidate.impl; });
  tuner::Record record;
  for (const measure::Trial& trial : trials) {
    record.push_back({trial.candidate.knobs, trial.outcome.time()});
    if (is_mixed || trial.candidate.knobs.empty()) record.back().point.set("impl", trial.candidate.impl);
  }
  replace_file(path, {tuner::record_text(record, "impl")});
  fmt::print(stderr, "wrote {} to {}\n", counted(std::ssize(record), "row"), path.string());
}

int report_tuning(const TuneReport& report, const TuningFlags& given, bool has_failed) {
  const Json document = describe_tuning(report);
  const bool is_fruitless =
      !report.interrupted && measure::TimingLock::has_waited() && has_measured_nothing(report.parts);
  int status = has_failed ? exit_failed : (is_fruitless ? given.status_if_nothing_measured : exit_fine);
  if (report.interrupted) status = interrupted_status();
  given.on_report ? given.on_report(status, document)
                  : print_tuning(document, given.scope.json, report.parts);
  if (is_fruitless) {
    fmt::print(stderr, "temper: nothing was measured: the budget ran out while another run had the device\n");
  }
  return status;
}

int tune_parts(std::deque<TunePart>& parts, measure::Budget& budget, const TuningFlags& given) {
  check_before_tuning(given);
  double workloads_left = 0;
  for (const TunePart& part : parts) workloads_left += static_cast<double>(part.suite.size());
  const double all_workloads = workloads_left;
  // A shard with no workloads leaves both files too, for the merge that follows.
  if (parts.empty()) {
    tuner::open_trial_store(given.store);
    if (!exists(given.table.path())) replace_file(given.table.path(), {table_text({})});
  }
  bool has_failed = false;
  for (size_t i = 0; i < parts.size(); ++i) {
    const auto workloads = static_cast<double>(parts[i].suite.size());
    tune_part(parts[i], budget, workloads / workloads_left,
              least_tuning_share * budget.total() * workloads / all_workloads, given);
    workloads_left -= workloads;
    has_failed = has_failed || std::ranges::count(parts[i].result.tasks, tuner::TaskResult::Kind::failed,
                                                  &tuner::TaskResult::kind) != 0;
    while (budget.interrupted() && parts.size() > i + 1) parts.pop_back();
  }

  const auto is_empty = [](const TunePart& part) { return part.suite.empty() && part.unreached.empty(); };
  if (!parts.empty() && !given.on_report && std::ranges::all_of(parts, is_empty))
    reject("the flags leave no workload an implementation");
  return report_tuning({parts, {given.table.path()}, budget.elapsed(), budget.interrupted()}, given,
                       has_failed);
}

}  // namespace temper::cli
