#include <algorithm>
#include <atomic>
#include <csignal>

#include "cli/progress.h"
#include "cli/sources.h"
#include "cli/tune_report.h"
#include "cli/verbs.h"
#include "core/host.h"
#include "schedules/dispatch/table_file.h"
#include "tuner/measure/op_problem.h"
#include "tuner/measure/worker_runner.h"
#include "tuner/search/search.h"

namespace temper::cli {
namespace {

constexpr int max_failures_shown = 20;

struct TuneFlags {
  Names sources;
  double budget_seconds = 60;
  std::string store = "temper.db";
  std::string search = search_names().front();
  bool fresh = false;
  int64_t seed = 0;
  ScopeFlags scope;
  TableFlag table;
};

std::atomic<int> interrupts;
std::atomic<int> interrupting_signal;

// `timeout` and some job runners signal both the process and its group, so one stop can arrive twice.
void count_interrupt(int signal) {
  constexpr double echo_seconds = 0.1;
  static std::atomic<double> latest = -HUGE_VAL;
  if (const double now = steady_seconds(); now - latest.exchange(now) > echo_seconds) ++interrupts;
  interrupting_signal = signal;
}

std::vector<Task> make_tasks(const Scope& scope, const Suite& suite, const Table& table) {
  std::vector<Task> tasks;
  for (const SuiteItem& item : suite) {
    const TableEntry* entry = table.find(scope.conditions, item.workload.key());
    tasks.push_back(
        {.problem = std::make_unique<OpProblem>(scope.registry, item.workload, scope.target, scope.filter),
         .label = item.label,
         .count = item.count,
         .incumbent = entry != nullptr ? std::optional(entry->ranking) : std::nullopt});
  }
  return tasks;
}

TuneResult tune_with_progress(std::span<const Task> tasks, Runner& runner, TrialStore& store, Budget& budget,
                              const TuneFlags& given) {
  ProgressLine line;
  bool said_stopping = false;
  int failures = 0;
  const auto on_progress = [&](const Progress& progress) {
    if (budget.interrupted() && !std::exchange(said_stopping, true)) {
      line.note(
          "interrupted: confirming the best so far, then writing the table; interrupt again to skip that");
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
                       .fresh = given.fresh,
                       .on_progress = on_progress,
                       .on_failure = on_failure});
}

void apply_results(Table& table, const Conditions& conditions, const std::string& toolchain,
                   std::span<const Task> tasks, const TuneResult& result) {
  for (size_t i = 0; i < tasks.size(); ++i) {
    const TaskResult& task = result.tasks[i];
    if (task.ranking && task.kind != TaskResult::Kind::kept) {
      table.put({conditions, tasks[i].problem->key(), *task.ranking, toolchain});
    } else if (task.incumbent_failed) {
      table.erase(conditions, tasks[i].problem->key());
    }
  }
}

// Whatever could stop the results from being saved is found before any time is spent.
void check_before_tuning(const TuneFlags& given) {
  make_search(given.search, {}, 0);
  for (const Path& path : {given.table.path(), Path(given.store)}) {
    if (is_stream(path)) reject("{} is not a regular file", path.string());
    check_writable(path);
  }
  if (resolved(given.table.path()) == resolved(given.store))
    reject("--table and --store both name {}", given.store);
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

// A part for each thread count and cache mode, since table entries and trials are kept apart by those.
std::deque<TunePart> make_parts(const Registry& registry, const TuneFlags& given) {
  std::deque<TunePart> parts;
  std::optional<Suite> suite;
  for (const int threads : given.scope.target.thread_counts()) {
    ScopeFlags flags = given.scope;
    flags.target.threads = std::to_string(threads);
    const Scope scope = flags.resolve_for_timing(registry);
    if (suite && scope.target.gpu) reject("--threads lists several counts, but a GPU's entries have none");
    if (!suite || scope.filter.narrows()) suite = merge_duplicates(load_sources(scope, given.sources));
    for (const Cache cache : {Cache::warm, Cache::cold}) {
      Suite own;
      std::ranges::copy_if(*suite, std::back_inserter(own),
                           [&](const SuiteItem& item) { return item.cache == cache; });
      if (!own.empty()) parts.push_back({scope.with(cache), std::move(own)});
    }
  }
  return parts;
}

// It takes that share of what is left of the budget.
void tune_part(TunePart& part, Budget& whole, double share, const TuneFlags& given) {
  const Scope& scope = part.scope;
  WorkerRunner runner(scope.target, given.seed);
  part.tasks = make_tasks(scope, part.suite, read_table_if_any(given.table.path(), scope.registry.ops()));
  TrialStore store(given.store, build_fingerprint() + (scope.target.gpu ? ", " + scope.toolchain() : ""),
                   scope.conditions);
  for (const int stop : {SIGINT, SIGTERM}) (void)std::signal(stop, count_interrupt);
  // Ctrl-C also ends a `tee` that reads the progress, which must not end this before the table is written.
  (void)std::signal(SIGPIPE, SIG_IGN);

  Budget budget(share * std::max(whole.left(), 0.0), [] { return interrupts.load(); });
  fmt::print(stderr, "tuning {} for {:g} s on {}, {}\n", counted(std::ssize(part.tasks), "workload"),
             std::round(10 * budget.total()) / 10, scope.conditions.device.text(), part.conditions_text());
  if (scope.target.threads > host::usable_cpus()) {
    fmt::print(stderr, "note: this process may use only {}\n", counted(host::usable_cpus(), "CPU"));
  }
  warn_if_narrowed(scope, part.suite);
  part.result = tune_with_progress(part.tasks, runner, store, budget, given);
  update_table(given.table.path(), scope.registry.ops(), [&](Table& table) {
    apply_results(table, scope.conditions, scope.toolchain(), part.tasks, part.result);
  });
}

int tune(const Registry& registry, const TuneFlags& given) {
  Budget budget(given.budget_seconds, [] { return interrupts.load(); });
  std::deque<TunePart> parts = make_parts(registry, given);
  check_before_tuning(given);
  double workloads_left = 0;
  for (const TunePart& part : parts) workloads_left += static_cast<double>(part.suite.size());
  bool has_failed = false;
  for (size_t i = 0; i < parts.size(); ++i) {
    const auto workloads = static_cast<double>(parts[i].suite.size());
    tune_part(parts[i], budget, workloads / workloads_left, given);
    workloads_left -= workloads;
    has_failed = has_failed ||
                 std::ranges::count(parts[i].result.tasks, TaskResult::Kind::failed, &TaskResult::kind) != 0;
    while (budget.interrupted() && parts.size() > i + 1) parts.pop_back();
  }

  const TuneReport report{parts, given.table.path(), budget.elapsed(), budget.interrupted()};
  given.scope.json ? print_tune_json(report) : print_tune_text(report);
  if (budget.interrupted()) return exit_by_signal + interrupting_signal;
  return has_failed ? exit_failed : exit_fine;
}

}  // namespace

void add_tune(Flags& parent, const Registry& registry) {
  Flags& flags = parent.verb("tune", "Search for the fastest correct kernels, and write them into the table");
  const auto given = std::make_shared<TuneFlags>();
  declare_sources(flags, given->sources);
  flags.duration("--budget", given->budget_seconds,
                 "Wall-clock time for the whole run, such as 30s or 5m; default: 60s");
  given->table.declare(flags);
  flags.text("--store", "FILE", given->store,
             "The trial store, which a run resumes from; default: temper.db");
  flags.flag("--fresh", given->fresh, "Measure everything again, whatever the store holds");
  flags.text("--search", join(search_names(), "|"), given->search,
             "How knobs are chosen; default: " + given->search);
  declare_seed(flags, given->seed);
  given->scope.declare(flags);
  flags.on_run([given, &registry] { return tune(registry, *given); });
}

}  // namespace temper::cli
