#include <algorithm>
#include <deque>

#include "bench/peers/peers.h"
#include "bench/results/bench_file.h"
#include "cli/bench_fleet.h"
#include "cli/bench_model.h"
#include "cli/bench_report.h"
#include "cli/chooser.h"
#include "cli/commands/commands.h"
#include "cli/flags/selection.h"
#include "cli/interrupts.h"
#include "cli/peers_report.h"
#include "cli/print/output.h"
#include "cli/print/progress.h"
#include "measure/budget.h"
#include "measure/sampling/statistics.h"
#include "measure/timing/ceilings.h"
#include "measure/workers/worker_runner.h"
#include "schedules/cpu/kernel_provider.h"
#include "tuner/problems/op_problem.h"

namespace temper::cli {
namespace {

struct BenchFlags {
  Sources sources;
  int64_t repetitions = bench::BenchOptions().repetitions;
  double min_seconds = bench::BenchOptions().min_seconds;
  int64_t seed = 0;
  bool peers = false;
  ScopeFlags scope;
  ChooserFlags chooser;
  RecordFlags record;
  EndToEndFlags end_to_end;
  tuner::ShardOptions sharing;

  bench::BenchOptions options() const {
    return {.repetitions = static_cast<int>(repetitions),
            .min_seconds = min_seconds,
            .seed = static_cast<uint64_t>(seed)};
  }
};

void add_conditions(tuner::BenchRun& run, const Scope& scope, const std::string& cache,
                    const BenchFlags& given) {
  run.device = scope.conditions.device.text();
  run.threads = scope.conditions.threads;
  run.conditions = {
      {"version", TEMPER_VERSION},
      {"target", scope.target.text()},
      {"toolchain", scope.toolchain()},
      {"cache", cache},
      {"timing", fmt::format("{} of {}{}", counted(given.repetitions, "repetition"),
                             format_seconds(given.min_seconds), given.peers ? ", with peers" : "")}};
}

void show_row(ProgressLine& progress, std::string_view doing, std::span<const bench::BenchRow> rows,
              const bench::BenchRow& row) {
  const ptrdiff_t index = &row - rows.data();
  progress.show(static_cast<double>(index) / static_cast<double>(rows.size()),
                fmt::format("{} {} of {}: {}", doing, index + 1, rows.size(), row.label));
}

// The workloads of a run that are done with, and their rows.
struct FinishedRows {
  Suite suite;
  std::vector<bench::PeerRows> fields;
  std::vector<bench::BenchRow> rows;
  std::vector<tuner::BenchResult> results;  // One for each row.
};

// The rows of a run, each in its cache mode. An interrupt stops it, and those that are finished remain.
class Bench {
 public:
  Bench(const Scope& scope, const Suite& suite, const BenchFlags& given)
      : scopes_{scope.with(Cache::warm), scope.with(Cache::cold)},
        suite_(suite),
        given_(given),
        is_finished_(suite.size()) {
    Chooser chooser(scope.registry, given.chooser);
    for (const SuiteItem& item : suite) {
      const Scope& own = scope_of(item);
      const Selection selection = chooser.choose(own, item);
      const tuner::OpProblem& problem =
          problems_.emplace_back(own.registry, item.workload, own.target, own.filter);
      rows_.push_back({item.label, &problem, selection.chosen, std::string(selection.source())});
      if (given.peers)
        fields_.push_back(bench::peer_rows_of(rows_.back(), selection, own.registry, item.workload,
                                              own.target, own.filter));
    }
    chooser.account_for_misses();
  }

  // A wrong result is never fast, so each choice is checked first, in a worker that is gone before any
  // timing. Gives Google Benchmark's JSON, unless it is interrupted.
  std::optional<std::string> check_and_time() {
    ProgressLine progress;
    for_each_row(progress, "checking", [&](size_t i, measure::Runner& runner) {
      try {
        const measure::Outcome outcome =
            runner.measure(*rows_[i].problem, rows_[i].candidate, measure::check_only);
        if (!outcome.ok()) rows_[i].failure = outcome.text();
      } catch (const measure::SetUpFailed& error) {
        rows_[i].failure = error.what();
      }
      is_finished_[i] = !rows_[i].failure.empty();
    });
    if (interrupts() > 0) return std::nullopt;
    bench::BenchOptions timing = given_.options();
    measure::TimingLock lock(scopes_.front().target);
    timing.on_row = [&](const bench::BenchRow& row) {
      show_row(progress, "timing", rows_, row);
      if (!lock.take(until_interrupted) || interrupts() > 0) throw measure::OutOfTime();
      is_finished_[&row - rows_.data()] = true;
    };
    const std::unique_ptr<Device> device = open_device(scopes_.front().target);
    const std::string json = bench::run_benchmarks(rows_, *device, timing);
    for (size_t i = 0; i < rows_.size(); ++i) hold_against_ceilings(rows_[i], suite_[i]);
    return interrupts() > 0 ? std::nullopt : std::optional(json);
  }

  void race_with_peers(FunctionRef<void()> after_each) {
    ProgressLine progress;
    const bench::BenchOptions racing = given_.options();
    for_each_row(progress, "racing", [&](size_t i, measure::Runner& runner) {
      bench::race_peer_rows(fields_[i], runner, racing);
      for (bench::PeerRow& entry : fields_[i]) {
        if (entry.role != Role::ceiling) hold_against_ceilings(entry.row, suite_[i]);
      }
      is_finished_[i] = true;
      after_each();
    });
  }

  void describe_conditions(tuner::BenchRun& run) const {
    const Scope& scope = scope_of(suite_.front());
    const bool is_mixed =
        std::ranges::count(suite_, scope.target.cache, &SuiteItem::cache) != std::ssize(suite_);
    add_conditions(run, scope, is_mixed ? "mixed" : scope.conditions.cache, given_);
  }

  // With peers, each workload has the rows of its field.
  FinishedRows finished() const {
    FinishedRows done;
    for (size_t i = 0; i < suite_.size(); ++i) {
      if (!is_finished_[i]) continue;
      const SuiteItem& item = done.suite.emplace_back(suite_[i]);
      for (const bench::PeerRow& entry :
           done.fields.emplace_back(given_.peers ? fields_[i] : bench::PeerRows{{rows_[i]}})) {
        const bench::BenchRow& row = done.rows.emplace_back(entry.row);
        done.results.push_back({item.label, item.workload.key(), scope_of(item).conditions.cache, item.count,
                                item.workload.cost(), row.candidate.text(), row.source, row.failure,
                                row.failure.empty() ? row.seconds : std::vector<double>(), row.counters});
      }
    }
    return done;
  }

 private:
  const Scope& scope_of(const SuiteItem& item) const { return scopes_.at(static_cast<size_t>(item.cache)); }

  // For a row that was not raced against a roofline of its own. A GPU has no ceilings, and some admit only
  // one process at a time, which must be the worker.
  void hold_against_ceilings(bench::BenchRow& row, const SuiteItem& item) const {
    const Target& target = scope_of(item).target;
    if (target.gpu || !row.failure.empty() || row.seconds.empty() ||
        row.counters.contains(bench::of_roofline))
      return;
    bench::mark_above_ceiling(
        row.counters,
        measure::share_of_ceiling(item.workload, measure::median(row.seconds), *open_device(target), target));
  }

  void for_each_row(ProgressLine& progress, std::string_view doing,
                    FunctionRef<void(size_t, measure::Runner&)> work) {
    for (const Scope& scope : scopes_) {
      std::vector<size_t> mine;
      for (size_t i = 0; i < suite_.size(); ++i) {
        if (&scope_of(suite_[i]) == &scope) mine.push_back(i);
      }
      if (mine.empty()) continue;
      measure::WorkerRunner runner(scope.target, given_.seed, scope.registry.plugins());
      runner.seconds_left = until_interrupted;
      for (const size_t i : given_.peers ? mine : std::vector<size_t>()) {
        for (const bench::PeerRow& entry : fields_[i]) {
          if (entry.role != Role::ceiling) runner.announce(*entry.row.problem, entry.row.candidate);
        }
      }
      try {
        for (const size_t i : mine) {
          show_row(progress, doing, rows_, rows_[i]);
          work(i, runner);
        }
      } catch (const measure::OutOfTime&) {
        return;
      }
    }
  }

  std::array<Scope, 2> scopes_;  // By Cache.
  const Suite& suite_;
  const BenchFlags& given_;

  std::deque<tuner::OpProblem> problems_;
  std::vector<bench::BenchRow> rows_;  // Each of these has one for each workload.
  std::vector<bench::PeerRows> fields_;
  std::vector<bool> is_finished_;
};

int bench_end_to_end(const Scope& scope, const BenchFlags& given) {
  given.sharing.refuse("--end-to-end times a model whole");
  if (given.peers) reject("--peers races single workloads, so it can't go with --end-to-end");
  tuner::BenchRun record = given.record.start_run();
  add_conditions(record, scope, scope.conditions.cache, given);
  const std::string json = bench_model(scope, given.sources, given.chooser, given.end_to_end, given.options(),
                                       given.scope.json, record);
  if (given.scope.json) fmt::print("{}", json);
  given.record.save({record}, json);
  return exit_fine;
}

constexpr const char* no_timings = R"({"context": {}, "benchmarks": []})";

// `timings` is Google Benchmark's JSON of those rows, if it has been made.
std::string file_text_of(FinishedRows done, std::optional<std::string> timings, size_t workloads,
                         tuner::BenchRun record, const BenchFlags& given) {
  record.results = std::move(done.results);
  if (done.suite.size() < workloads)
    record.conditions["unfinished"] = std::to_string(workloads - done.suite.size());
  if (!timings)
    timings = done.rows.empty() ? no_timings : bench::report_benchmarks(done.rows, given.options());
  return bench::bench_file_text(*timings, done.rows, record);
}

// A race is long, so --out is kept up to date for the case that the run is killed. That takes at most a
// twentieth of the time.
void race_and_keep(Bench& run, size_t workloads, const tuner::BenchRun& record, const BenchFlags& given) {
  const Path out = given.record.out;
  double due = out.empty() || is_stream(out) ? HUGE_VAL : 0;
  run.race_with_peers([&] {
    const double start = measure::steady_seconds();
    if (start < due) return;
    replace_file(out, {file_text_of(run.finished(), std::nullopt, workloads, record, given)});
    due = start + 20 * (measure::steady_seconds() - start);
  });
}

// Gives the file's text.
std::string measure_suite(const Scope& scope, const Suite& suite, const BenchFlags& given,
                          tuner::BenchRun& record) {
  if (suite.empty()) {
    add_conditions(record, scope, scope.conditions.cache, given);
    return bench::bench_file_text(no_timings, {}, record);
  }
  open_device(scope.target);
  if (given.peers && !scope.target.gpu &&
      own_microkernels(scope.target).lanes < own_microkernels(parse_target("", 1)).lanes)
    fmt::print(
        stderr,
        "note: oneDNN and the CBLAS use this processor's widest instruction set, whatever --target says\n");
  Bench run(scope, suite, given);
  run.describe_conditions(record);
  std::optional<std::string> timings;
  if (given.peers) {
    race_and_keep(run, suite.size(), record, given);
  } else {
    timings = run.check_and_time();
  }
  const FinishedRows done = run.finished();
  record.results = done.results;
  if (interrupts() > 0)
    fmt::print(stderr, "interrupted after {} of {}\n", done.suite.size(),
               counted(std::ssize(suite), "workload"));
  if (!given.scope.json)
    given.peers ? print_fields(done.fields, done.suite) : print_bench_results(record.results);
  return file_text_of(done, timings, suite.size(), record, given);
}

int bench_as_shard(const Scope& scope, BenchFlags given) {
  const tuner::ShardRun run(given.sharing, scope.registry);
  if (std::freopen(run.shard().printed().c_str(), "we", stdout) == nullptr)
    fail("can't write {}: {}", run.shard().printed().string(), system_error_text());
  given.chooser.table = {run.shard().starting_table()};
  given.scope.json = false;
  tuner::BenchRun record;
  const Suite suite = fit_to_scope(scope, run.shard().read_suite(scope.registry.ops()), ProgressLine(), true);
  const std::string json = measure_suite(scope, suite, given, record);
  const int status = report_failures(record.results);
  flush_results();
  run.shard().write_result({status == exit_fine ? Ending::fine : Ending::failed, Json::parse(json)});
  return status;
}

int bench(const Registry& registry, const BenchFlags& given) {
  given.sharing.check();
  const Scope scope = given.scope.resolve_for_timing(registry);
  if (!given.sharing.as_shard.empty()) return bench_as_shard(scope, given);
  std::vector<Path> inputs{given.chooser.table.path()};
  std::ranges::copy_if(given.sources.names, std::back_inserter(inputs), [](const Path& source) {
    std::error_code ignored;
    return is_regular_file(source, ignored);
  });
  given.record.check(inputs);
  if (given.end_to_end.is_on) return bench_end_to_end(scope, given);
  if (!given.end_to_end.executor.empty() || !given.end_to_end.inputs.empty())
    reject("--executor and --input go with --end-to-end");
  const Suite workloads = given.sharing.read_workloads(registry.ops(), given.sources, ProgressLine());
  if (given.sharing.launches() && !workloads.empty()) {
    return bench_fleet(scope, workloads,
                       {given.sharing, given.record, given.chooser.table, given.peers, given.scope.json});
  }
  tuner::BenchRun record = given.record.start_run();
  catch_interrupts(1);
  const std::string json = measure_suite(
      scope, fit_to_scope(scope, workloads, ProgressLine(), given.sharing.is_partial()), given, record);
  if (given.scope.json) fmt::print("{}", json);
  const int status = report_failures(record.results);
  if (interrupts() == 0 || !record.results.empty()) given.record.save({record}, json);
  return interrupts() > 0 ? interrupted_status() : status;
}

}  // namespace

void add_bench(Flags& parent, const Registry& registry) {
  Flags& flags = parent.command("bench", "Check and time what would run each workload");
  const auto given = std::make_shared<BenchFlags>();
  declare_sources(flags, given->sources);
  flags.flag("--peers", given->peers,
             "Race it against the libraries and the machine's ceilings, in interleaved rounds");
  given->end_to_end.declare(flags);
  given->record.declare(flags);
  flags.number("--repetitions", given->repetitions, 1, 10'000, "Timings of each workload; default: 5");
  flags.duration("--min-time", given->min_seconds, "The length of each; default: 100ms");
  given->chooser.declare(flags);
  declare_seed(flags, given->seed);
  given->scope.declare(flags);
  declare_shards(flags, given->sharing);
  flags.on_run([given, &registry] { return bench(registry, *given); });
}

}  // namespace temper::cli
