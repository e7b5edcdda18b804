#include <algorithm>
#include <deque>

#include "bench/benchmark_runner.h"
#include "bench/peers.h"
#include "cli/output.h"
#include "cli/peers_report.h"
#include "cli/progress.h"
#include "cli/sources.h"
#include "cli/verbs.h"
#include "tuner/measure/op_problem.h"
#include "tuner/measure/statistics.h"
#include "tuner/measure/worker_runner.h"

namespace temper::cli {
namespace {

struct BenchFlags {
  Names sources;
  std::string out;
  int64_t repetitions = BenchOptions().repetitions;
  double min_seconds = BenchOptions().min_seconds;
  int64_t seed = 0;
  bool peers = false;
  ScopeFlags scope;
  TableFlag table;
};

void show_row(ProgressLine& progress, std::string_view doing, std::span<const BenchRow> rows,
              const BenchRow& row) {
  const ptrdiff_t index = &row - rows.data();
  progress.show(static_cast<double>(index) / static_cast<double>(rows.size()),
                fmt::format("{} {} of {}: {}", doing, index + 1, rows.size(), row.label));
}

// A wrong result is never fast, so each choice is checked first, in a worker that is gone before any timing.
void check_rows(std::span<BenchRow> rows, const Target& target, uint64_t seed, ProgressLine& progress) {
  WorkerRunner runner(target, seed);
  for (BenchRow& row : rows) {
    show_row(progress, "checking", rows, row);
    try {
      const Outcome outcome = runner.measure(*row.problem, row.candidate, check_only);
      if (!outcome.ok()) row.failure = outcome.text();
    } catch (const SetUpFailed& error) {
      row.failure = error.what();
    }
  }
}

BenchOptions bench_options(const Scope& scope, const BenchFlags& given) {
  return {.repetitions = static_cast<int>(given.repetitions),
          .min_seconds = given.min_seconds,
          .seed = static_cast<uint64_t>(given.seed),
          .context = {{"temper_version", TEMPER_VERSION},
                      {"temper_device", scope.conditions.device.text()},
                      {"temper_target", scope.target.text()},
                      {"temper_toolchain", scope.toolchain()},
                      {"temper_threads", std::to_string(scope.conditions.threads)},
                      {"temper_cache", scope.conditions.cache}}};
}

std::string check_and_time(std::span<BenchRow> rows, const Scope& scope, const BenchFlags& given) {
  ProgressLine progress;
  check_rows(rows, scope.target, given.seed, progress);
  BenchOptions options = bench_options(scope, given);
  options.on_row = [&](const BenchRow& row) { show_row(progress, "timing", rows, row); };
  return run_benchmarks(rows, *open_device(scope.target), options);
}

// Replaces each row with one for every implementation.
std::string race_with_peers(std::vector<BenchRow>& rows, std::span<const Selection> selections,
                            const Scope& scope, const BenchFlags& given) {
  WorkerRunner runner(scope.target, given.seed);
  std::vector<Field> fields;
  for (size_t i = 0; i < rows.size(); ++i) {
    fields.push_back(field_of(rows[i], selections[i], scope.target));
    for (const Peer& peer : fields.back()) {
      if (peer.row.candidate.impl != copy_peer) runner.announce(*peer.row.problem, peer.row.candidate);
    }
  }
  const BenchOptions options = bench_options(scope, given);
  std::vector<BenchRow> raced;
  ProgressLine progress;
  for (size_t i = 0; i < rows.size(); ++i) {
    show_row(progress, "racing", rows, rows[i]);
    race_field(fields[i], runner, options);
    for (const Peer& peer : fields[i]) raced.push_back(peer.row);
  }
  rows = std::move(raced);
  return report_benchmarks(rows, options);
}

void print_bench_rows(std::span<const BenchRow> rows, const Suite& suite) {
  Columns columns("lrllrrrr");
  columns.add({"workload", "count", "implementation", "source", "median", "fastest", "slowest", "rate"});
  double total_seconds = 0;
  for (size_t i = 0; i < rows.size(); ++i) {
    const BenchRow& row = rows[i];
    Names cells{row.label, std::to_string(suite[i].count), row.candidate.impl, row.source};
    if (row.failure.empty()) {
      const double seconds = median(row.seconds);
      cells.insert(cells.end(), {format_seconds(seconds), format_seconds(std::ranges::min(row.seconds)),
                                 format_seconds(std::ranges::max(row.seconds)),
                                 format_rate(row.problem->cost(), seconds)});
      total_seconds += static_cast<double>(suite[i].count) * seconds;
    } else {
      cells.emplace_back("FAILED");
    }
    columns.add(std::move(cells));
  }
  if (rows.size() > 1) columns.add({"total, by count", "", "", "", format_seconds(total_seconds)});
  columns.print();
}

int bench(const Registry& registry, const BenchFlags& given) {
  const Scope scope = given.scope.resolve_for_timing(registry);
  const Suite suite = load_sources(scope, given.sources);
  if (!given.out.empty()) check_writable(given.out);
  open_device(scope.target);
  const Table table = given.table.read(registry.ops());
  std::deque<OpProblem> problems;
  std::vector<BenchRow> rows;
  std::vector<Selection> selections;
  for (const SuiteItem& item : suite) {
    Selection selection = scope.select(item.workload, table);
    problems.emplace_back(registry, item.workload, scope.target, scope.filter);
    rows.push_back({item.label, &problems.back(), selection.chosen, std::string(selection.source())});
    if (given.peers) selections.push_back(std::move(selection));
  }

  const std::string json =
      given.peers ? race_with_peers(rows, selections, scope, given) : check_and_time(rows, scope, given);
  if (given.scope.json) {
    fmt::print("{}", json);
  } else {
    given.peers ? print_peer_rows(rows) : print_bench_rows(rows, suite);
  }
  if (!given.out.empty()) replace_file(given.out, {json});
  int status = exit_fine;
  for (const BenchRow& row : rows) {
    if (row.failure.empty()) continue;
    fmt::print(stderr, "temper: {}: {}\n", row.label, row.failure);
    status = exit_failed;
  }
  return status;
}

}  // namespace

void add_bench(Flags& parent, const Registry& registry) {
  Flags& flags = parent.verb("bench", "Check and time what would run each workload");
  const auto given = std::make_shared<BenchFlags>();
  declare_sources(flags, given->sources);
  flags.flag("--peers", given->peers, "Time every implementation, the libraries too, in interleaved rounds");
  flags.text("--out", "FILE", given->out, "Also write Google Benchmark's JSON here");
  flags.number("--repetitions", given->repetitions, 1, 10'000, "Timings of each workload; default: 5");
  flags.duration("--min-time", given->min_seconds, "The length of each; default: 100ms");
  given->table.declare(flags);
  declare_seed(flags, given->seed);
  given->scope.declare(flags);
  flags.on_run([given, &registry] { return bench(registry, *given); });
}

}  // namespace temper::cli
