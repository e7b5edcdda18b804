#include "tuner/store/bench_store.h"

#include <algorithm>

#include "measure/sampling/statistics.h"
#include "tuner/store/store_file.h"

namespace temper::tuner {
namespace {

constexpr std::array bench_schema{
    R"(CREATE TABLE IF NOT EXISTS bench_runs (
  id INTEGER PRIMARY KEY, created TEXT NOT NULL, commit_id TEXT NOT NULL, dirty INTEGER NOT NULL,
  device TEXT NOT NULL, threads INTEGER NOT NULL, conditions TEXT NOT NULL))",
    R"(CREATE TABLE IF NOT EXISTS bench_results (
  id INTEGER PRIMARY KEY, run INTEGER NOT NULL REFERENCES bench_runs, label TEXT NOT NULL,
  workload TEXT NOT NULL, cache TEXT NOT NULL, count INTEGER NOT NULL, flops REAL NOT NULL,
  bytes REAL NOT NULL, candidate TEXT NOT NULL, source TEXT NOT NULL, failure TEXT NOT NULL,
  repetitions TEXT NOT NULL, counters TEXT NOT NULL, seconds REAL))",
    "CREATE INDEX IF NOT EXISTS bench_results_by_run ON bench_results (run)"};

BenchResult stored_bench_result(const Database::Row& row) {
  BenchResult result{.label = row.text(0),
                     .workload = row.text(1),
                     .cache = row.text(2),
                     .count = row.integer(3),
                     .cost = {row.real(4), row.real(5)},
                     .candidate = row.text(6),
                     .source = row.text(7),
                     .failure = row.text(8)};
  parse_json(row.text(9)).get_to(result.seconds);
  parse_json(row.text(10)).get_to(result.counters);
  if (result.seconds.empty() == result.failure.empty() ||
      std::ranges::any_of(result.seconds, [](double seconds) { return seconds <= 0; }))
    reject("the result of {} must have either times above 0 or a failure", quote(result.label));
  if (result.count < 1) reject("the count of {} is below 1", quote(result.label));
  return result;
}

}  // namespace

void add_bench_run(const Path& path, const BenchRun& run) {
  const Database store = open_store(path, bench_schema);
  store.run("BEGIN IMMEDIATE");
  int64_t id = 0;
  store.run(
      "INSERT INTO bench_runs (created, commit_id, dirty, device, threads, conditions) "
      "VALUES (?, ?, ?, ?, ?, ?) RETURNING id",
      {run.created, run.commit, int64_t{run.is_dirty}, run.device, run.threads, json_text(run.conditions)},
      [&](const Database::Row& row) { id = row.integer(0); });
  for (const BenchResult& result : run.results) {
    store.run(
        "INSERT INTO bench_results (run, label, workload, cache, count, flops, bytes, candidate, source, "
        "failure, repetitions, counters, seconds) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
        {id, result.label, result.workload, result.cache, result.count, result.cost.flops, result.cost.bytes,
         result.candidate, result.source, result.failure, json_text(result.seconds),
         json_text(result.counters),
         result.seconds.empty() ? nullptr : Database::Parameter(measure::median(result.seconds))});
  }
  store.run("COMMIT");
}

void for_each_bench_run(const Database& store, FunctionRef<void(const BenchRun&)> visit) {
  if (!store.has_table("bench_runs")) return;
  const auto read_run = [&](const Database::Row& row) {
    BenchRun run{.created = row.text(1),
                 .commit = row.text(2),
                 .is_dirty = row.integer(3) != 0,
                 .device = row.text(4),
                 .threads = static_cast<int>(row.integer(5))};
    read_stored(store, [&] { parse_json(row.text(6)).get_to(run.conditions); });
    store.run(
        "SELECT label, workload, cache, count, flops, bytes, candidate, source, failure, repetitions, "
        "counters FROM bench_results WHERE run = ? ORDER BY id",
        {row.integer(0)}, [&](const Database::Row& result) {
          run.results.push_back(read_stored(store, [&] { return stored_bench_result(result); }));
        });
    visit(run);
  };
  store.run("SELECT id, created, commit_id, dirty, device, threads, conditions FROM bench_runs ORDER BY id",
            {}, read_run);
}

}  // namespace temper::tuner
