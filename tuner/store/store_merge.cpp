#include "tuner/store/store_merge.h"

#include <fstream>
#include <set>

#include "tuner/store/bench_store.h"
#include "tuner/store/store_file.h"
#include "tuner/store/trial_store.h"

namespace temper::tuner {
namespace {

// A row's context has another number in each store. ?1 is a list of workloads in JSON, or null for all.
// CROSS JOIN fixes the order of the loops, so that the index on context and workload is used.
constexpr std::string_view copy_rows = R"(
WITH same AS MATERIALIZED (
  SELECT theirs.id AS their_id, ours.id AS our_id
  FROM other.contexts theirs JOIN main.contexts ours USING (build, kind, model, arch, threads, cache)),
wanted AS MATERIALIZED (
  SELECT their_id, our_id, value AS problem FROM same, json_each(?1) UNION
  SELECT DISTINCT their_id, our_id, workload FROM same CROSS JOIN other.{table} ON context = their_id
  WHERE ?1 IS NULL),
offered AS MATERIALIZED (
  SELECT id, our_id, workload, {columns}
  FROM wanted CROSS JOIN other.{table} ON context = their_id AND workload = problem),
known AS (
  SELECT id FROM offered WHERE (our_id, workload, {identity}) IN (
    SELECT context, workload, {identity}
    FROM wanted CROSS JOIN main.{table} ON context = our_id AND workload = problem))
INSERT INTO main.{table} (context, workload, {columns})
SELECT our_id, workload, {columns} FROM offered WHERE id NOT IN known ORDER BY id)";

void copy_trials(const Database& from, const Path& into, const Database::Parameter& workloads) {
  const Database store = open_trial_store(into);
  store.attach(from.path(), "other");
  store.run(
      "INSERT OR IGNORE INTO main.contexts (build, kind, model, arch, threads, cache) "
      "SELECT build, kind, model, arch, threads, cache FROM other.contexts ORDER BY id");
  const auto copy = [&](const char* table, const std::string& columns, const char* identity) {
    store.run(fmt::format(copy_rows, fmt::arg("table", table), fmt::arg("columns", columns),
                          fmt::arg("identity", identity)),
              {workloads});
  };
  copy("trials",
       fmt::format("impl, impl_version, knobs, status, seconds, detail, elapsed_seconds, seed, created{}",
                   has_drift(from) ? ", drift, under_load" : ""),
       "impl, knobs, status, elapsed_seconds, created");
  copy("finals", "scope, ranking, created", "ranking, created");
}

void copy_bench_runs(const Database& from, const Path& into) {
  if (!from.has_table("bench_runs")) return;
  std::set<std::tuple<std::string, std::string, int, std::string>> known;
  const auto is_new = [&](const BenchRun& run) {
    return known
        .emplace(run.created, run.device, run.threads, run.results.empty() ? "" : run.results[0].label)
        .second;
  };
  if (exists(into)) for_each_bench_run(open_store_to_read(into), [&](const BenchRun& run) { is_new(run); });
  for_each_bench_run(from, [&](const BenchRun& run) {
    if (is_new(run)) add_bench_run(into, run);
  });
}

}  // namespace

bool is_database(const Path& path) {
  std::string start;
  if (std::error_code ignored; !is_regular_file(path, ignored)) return false;
  constexpr std::string_view magic = "SQLite format 3";
  start.resize(magic.size());
  return std::ifstream(path, std::ios::binary).read(start.data(), magic.size()) && start == magic;
}

void merge_store(const Path& from, const Path& into) {
  if (resolved(from) == resolved(into)) return;
  const Database source = open_store_to_read(from);
  if (source.has_table("trials")) copy_trials(source, into, nullptr);
  copy_bench_runs(source, into);
}

void share_out_trials(const Path& from, const std::vector<StorePart>& parts) {
  const Database source = open_store_to_read(from);
  if (!source.has_table("trials")) return;
  for (const StorePart& part : parts) copy_trials(source, part.path, json_text(part.workloads));
}

}  // namespace temper::tuner
