#include "tuner/store/trial_store.h"

#include "core/system/process.h"
#include "schedules/dispatch/table/ranking_json.h"
#include "tuner/store/store_file.h"

namespace temper::tuner {
namespace {

constexpr std::array trial_schema{
    R"(CREATE TABLE IF NOT EXISTS contexts (
  id INTEGER PRIMARY KEY, build TEXT NOT NULL, kind TEXT NOT NULL, model TEXT NOT NULL, arch TEXT NOT NULL,
  threads INTEGER NOT NULL, cache TEXT NOT NULL, UNIQUE (build, kind, model, arch, threads, cache)))",
    R"(CREATE TABLE IF NOT EXISTS trials (
  id INTEGER PRIMARY KEY, context INTEGER NOT NULL REFERENCES contexts, workload TEXT NOT NULL,
  impl TEXT NOT NULL, impl_version INTEGER NOT NULL, knobs TEXT NOT NULL, status TEXT NOT NULL, seconds REAL,
  detail TEXT NOT NULL, elapsed_seconds REAL NOT NULL, seed TEXT NOT NULL,
  created TEXT NOT NULL DEFAULT (strftime('%Y-%m-%dT%H:%M:%fZ'))))",
    R"(CREATE TABLE IF NOT EXISTS finals (
  id INTEGER PRIMARY KEY, context INTEGER NOT NULL REFERENCES contexts, workload TEXT NOT NULL,
  scope TEXT NOT NULL, ranking TEXT NOT NULL, created TEXT NOT NULL DEFAULT (strftime('%Y-%m-%dT%H:%M:%fZ'))))",
    "CREATE INDEX IF NOT EXISTS trials_by_workload ON trials (context, workload)",
    "CREATE INDEX IF NOT EXISTS finals_by_workload ON finals (context, workload)"};

// A store whose trials lack these gets them when it is next opened to write. They are null in its older rows.
constexpr std::array later_trial_columns{"drift REAL", "under_load INTEGER"};

constexpr const char* trials_in_order = "context = ? AND workload = ? ORDER BY id";

// From the first five columns: kind, model, arch, threads and cache.
Conditions stored_conditions(const Database::Row& row) {
  return {{row.text(0), row.text(1), row.text(2)}, static_cast<int>(row.integer(3)), row.text(4)};
}

std::vector<measure::Trial> trials_where(const Database& store, const std::string& clauses,
                                         const std::vector<Database::Parameter>& parameters) {
  std::vector<measure::Trial> found;
  store.run(fmt::format("SELECT impl, knobs, impl_version, status, seconds, detail, elapsed_seconds, {} FROM "
                        "trials WHERE {}",
                        has_drift(store) ? "coalesce(drift, 1), under_load" : "1, 0", clauses),
            parameters, [&](const Database::Row& row) {
              found.push_back(read_stored(store, [&] {
                const measure::Outcome outcome{measure::parse_status(row.text(3)), row.real(4), row.text(5),
                                               row.real(7), row.integer(8) != 0};
                if (outcome.ok() && (outcome.seconds <= 0 || outcome.drift <= 0))
                  reject("a trial that passed has no time");
                return measure::Trial{.candidate = {row.text(0), parse_json(row.text(1)).get<Knobs>()},
                                      .version = static_cast<int>(row.integer(2)),
                                      .outcome = outcome,
                                      .elapsed_seconds = row.real(6)};
              }));
            });
  return found;
}

std::optional<StoredFinals> latest_finals_of(const Database& store, int64_t context,
                                             const std::string& problem) {
  std::optional<StoredFinals> found;
  store.run("SELECT scope, ranking FROM finals WHERE context = ? AND workload = ? ORDER BY id DESC LIMIT 1",
            {context, problem}, [&](const Database::Row& row) {
              found = read_stored(
                  store, [&] { return StoredFinals{row.text(0), parse_json(row.text(1)).get<Ranking>()}; });
            });
  return found;
}

}  // namespace

std::string build_fingerprint() {
  const std::string binary = read_file(this_binary, std::numeric_limits<int64_t>::max());
  return fmt::format("{:016x}", std::hash<std::string>()(binary));
}

bool has_drift(const Database& store) {
  return store.value("SELECT count(*) FROM pragma_table_info('trials') WHERE name = 'drift'") != "0";
}

Database open_trial_store(const Path& path) {
  Database store = open_store(path, trial_schema);
  store.run("BEGIN IMMEDIATE");
  if (!has_drift(store)) {
    for (const char* column : later_trial_columns)
      store.run(fmt::format("ALTER TABLE trials ADD COLUMN {}", column));
  }
  store.run("COMMIT");
  return store;
}

TrialStore::TrialStore(const Path& path, const std::string& build, const Conditions& conditions)
    : database_(open_trial_store(path)), context_{.conditions = conditions} {
  const DeviceId& device = conditions.device;
  database_.run(
      "INSERT INTO contexts (build, kind, model, arch, threads, cache) VALUES (?, ?, ?, ?, ?, ?) "
      "ON CONFLICT DO UPDATE SET build = build RETURNING id",
      {build, device.kind, device.model, device.arch, conditions.threads, conditions.cache},
      [&](const Database::Row& row) { context_.id = row.integer(0); });
}

void TrialStore::add(const std::string& problem, const measure::Trial& trial, uint64_t seed) {
  const measure::Outcome& outcome = trial.outcome;
  database_.run(
      "INSERT INTO trials (context, workload, impl, impl_version, knobs, status, seconds, detail, "
      "elapsed_seconds, seed, drift, under_load) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
      {context_.id, problem, trial.candidate.impl, trial.version, json_text(trial.candidate.knobs),
       std::string(name_of(outcome.status)), outcome.ok() ? Database::Parameter(outcome.seconds) : nullptr,
       outcome.detail, trial.elapsed_seconds, std::to_string(seed), outcome.drift,
       int64_t{outcome.was_under_load}});
}

void TrialStore::add(const std::string& problem, const StoredFinals& finals) {
  database_.run("INSERT INTO finals (context, workload, scope, ranking) VALUES (?, ?, ?, ?)",
                {context_.id, problem, finals.fingerprint, json_text(finals.ranking)});
}

void TrialStore::mark_under_load(const std::string& problem) {
  database_.run("UPDATE trials SET under_load = 1 WHERE context = ? AND workload = ? AND status = 'ok'",
                {context_.id, problem});
  database_.run(
      "UPDATE finals SET scope = scope || ?1 WHERE context = ?2 AND workload = ?3 AND NOT instr(scope, ?1)",
      {std::string(under_load_suffix), context_.id, problem});
}

std::vector<StoredContext> TrialStore::contexts() const {
  std::vector<StoredContext> found;
  database_.run("SELECT kind, model, arch, threads, cache, id FROM contexts", {},
                [&](const Database::Row& row) { found.push_back({row.integer(5), stored_conditions(row)}); });
  return found;
}

std::unordered_set<std::string> TrialStore::problems(int64_t context) const {
  std::unordered_set<std::string> keys;
  database_.run("SELECT DISTINCT workload FROM trials WHERE context = ?", {context},
                [&](const Database::Row& row) { keys.insert(row.text(0)); });
  return keys;
}

std::vector<measure::Trial> TrialStore::trials(const std::string& problem) const {
  return trials_where(database_, trials_in_order, {context_.id, problem});
}

std::vector<measure::Trial> TrialStore::fastest_trials(int64_t context, const std::string& problem,
                                                       const std::string& impl, int64_t most) const {
  return trials_where(
      database_,
      "context = ? AND workload = ? AND impl = ? ORDER BY seconds * coalesce(drift, 1) NULLS LAST LIMIT ?",
      {context, problem, impl, most});
}

std::optional<StoredFinals> TrialStore::latest_finals(const std::string& problem) const {
  return latest_finals_of(database_, context_.id, problem);
}

void for_each_latest_search(const Database& store, FunctionRef<void(const StoredSearch&)> visit) {
  if (!store.has_table("trials")) return;
  // Beside max(), SQLite gives the other columns of the row that has the maximum.
  store.run(
      "SELECT kind, model, arch, threads, cache, context, workload, max(last) FROM "
      "(SELECT context, workload, max(id) AS last FROM trials GROUP BY context, workload) "
      "JOIN contexts ON id = context GROUP BY kind, model, arch, threads, cache, workload",
      {}, [&](const Database::Row& row) {
        const int64_t context = row.integer(5);
        const std::string problem = row.text(6);
        visit({stored_conditions(row), problem, trials_where(store, trials_in_order, {context, problem}),
               latest_finals_of(store, context, problem)});
      });
}

}  // namespace temper::tuner
