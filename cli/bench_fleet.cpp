#include "cli/bench_fleet.h"

#include <algorithm>

#include "bench/results/bench_file.h"
#include "cli/bench_report.h"
#include "cli/interrupts.h"
#include "cli/print/progress.h"
#include "schedules/dispatch/table/table_file.h"
#include "tuner/shards/launcher.h"

namespace temper::cli {
namespace {

// A run for each device and thread count that the shards really had.
std::vector<tuner::BenchRun> runs_of(const std::vector<Json>& files, const tuner::BenchRun& start,
                                     const Names& labels) {
  std::map<std::pair<std::string, std::string>, std::vector<Json>> machines;
  for (const Json& file : files)
    machines[{file["context"]["temper_device"], file["context"]["temper_threads"]}].push_back(file);
  std::vector<tuner::BenchRun> runs;
  runs.reserve(machines.size());
  for (const auto& [machine, own] : machines)
    runs.push_back(bench::stored_form(bench::join_bench_files(own, start, labels)));
  return runs;
}

void print_fleet_runs(const tuner::ShardLauncher& fleet, const std::vector<tuner::BenchRun>& runs,
                      bool has_peers) {
  if (has_peers) {
    for (const tuner::LaunchedShard& member : fleet.shards())
      fmt::print("shard {}\n{}\n", member.number, read_file(member.shard.printed(), INT64_MAX));
    return;
  }
  for (const tuner::BenchRun& run : runs) {
    fmt::print("{}{}\n", &run == &runs.front() ? "" : "\n", run.device);
    print_bench_results(run.results);
  }
}

}  // namespace

int bench_fleet(const Scope& scope, const Suite& suite, const FleetBench& given) {
  const tuner::BenchRun start = given.record.start_run();
  const std::string table = table_text(given.table.read(scope.registry.ops()));
  ProgressLine line;
  const ProgressCallback progress = line;
  tuner::ShardLauncher fleet(given.sharing, scope, suite, {.table = table, .inputs = table + start.commit},
                             progress, stop_on_interrupt());
  fleet.run();
  if (!fleet.is_done()) return exit_status(fleet.conclude());

  std::vector<Json> files;
  for (const tuner::LaunchedShard& member : fleet.shards()) {
    if (member.result && !member.result->document["benchmarks"].empty())
      files.push_back(member.result->document);
  }
  if (files.empty()) {
    fleet.conclude();
    reject("the flags leave no workload an implementation");
  }
  Names labels;
  for (const SuiteItem& item : suite) labels.push_back(item.label);
  const std::vector<tuner::BenchRun> runs = runs_of(files, start, labels);
  if (runs.size() > 1) {
    fmt::print(stderr, "note: the shards ran on {} kinds of machine, which the store keeps apart\n",
               runs.size());
  }
  const std::string json = bench::join_bench_files(files, start, labels);
  given.prints_json ? fmt::print("{}", json) : print_fleet_runs(fleet, runs, given.has_peers);
  for (const tuner::BenchRun& run : runs) report_failures(run.results);
  given.record.save(runs, json);
  return exit_status(fleet.conclude());
}

}  // namespace temper::cli
