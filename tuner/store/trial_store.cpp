#include "tuner/store/trial_store.h"

#include <nlohmann/json.hpp>

#include "core/error.h"
#include "schedules/dispatch/ranking_json.h"

namespace temper {
namespace {

// "TMPR", in the header field that SQLite keeps for the purpose.
constexpr int application_id = 0x544d5052;

constexpr std::array store_schema{
    R"(CREATE TABLE contexts (
  id INTEGER PRIMARY KEY, build TEXT NOT NULL, kind TEXT NOT NULL, model TEXT NOT NULL, arch TEXT NOT NULL,
  threads INTEGER NOT NULL, cache TEXT NOT NULL, UNIQUE (build, kind, model, arch, threads, cache)))",
    R"(CREATE TABLE trials (
  id INTEGER PRIMARY KEY, context INTEGER NOT NULL REFERENCES contexts, workload TEXT NOT NULL,
  impl TEXT NOT NULL, impl_version INTEGER NOT NULL, knobs TEXT NOT NULL, status TEXT NOT NULL, seconds REAL,
  detail TEXT NOT NULL, elapsed_seconds REAL NOT NULL, seed TEXT NOT NULL,
  created TEXT NOT NULL DEFAULT (strftime('%Y-%m-%dT%H:%M:%fZ'))))",
    R"(CREATE TABLE finals (
  id INTEGER PRIMARY KEY, context INTEGER NOT NULL REFERENCES contexts, workload TEXT NOT NULL,
  scope TEXT NOT NULL, ranking TEXT NOT NULL, created TEXT NOT NULL DEFAULT (strftime('%Y-%m-%dT%H:%M:%fZ'))))",
    "CREATE INDEX trials_by_workload ON trials (context, workload)",
    "CREATE INDEX finals_by_workload ON finals (context, workload)"};

// Reads a row's values, any of which may have been edited by hand.
template <class Read>
auto read_row(const Path& path, Read read) {
  return rejecting_at(path.string() + ": the store is damaged", [&] {
    try {
      return read();
    } catch (const Json::exception& error) {
      reject("{}", error.what());
    }
  });
}

}  // namespace

std::string build_fingerprint() {
  const std::string binary = read_file("/proc/self/exe", std::numeric_limits<int64_t>::max());
  return fmt::format("{:016x}", std::hash<std::string>()(binary));
}

TrialStore::TrialStore(const Path& path, const std::string& build, const Conditions& conditions)
    : path_(path), database_(path), context_{.conditions = conditions} {
  // SQLite takes a file of one byte for an empty database, and doesn't wait its turn to change journal mode.
  if (std::error_code ignored; std::filesystem::file_size(path, ignored) == 1) {
    reject("{}: the store is damaged: file is not a database", path.string());
  }
  const FileLock lock(path);
  if (database_.value("PRAGMA user_version") == "0" &&
      database_.value("SELECT count(*) FROM sqlite_master") == "0") {
    create_tables();
  }
  check_format();
  // With a write-ahead log, a commit survives the process without waiting for the disk.
  database_.run("PRAGMA journal_mode = WAL");
  database_.run("PRAGMA synchronous = NORMAL");
  const DeviceId& device = conditions.device;
  database_.run(
      "INSERT INTO contexts (build, kind, model, arch, threads, cache) VALUES (?, ?, ?, ?, ?, ?) "
      "ON CONFLICT DO UPDATE SET build = build RETURNING id",
      {build, device.kind, device.model, device.arch, conditions.threads, conditions.cache},
      [&](const Database::Row& row) { context_.id = row.integer(0); });
}

void TrialStore::create_tables() const {
  database_.run("BEGIN IMMEDIATE");
  for (const char* statement : store_schema) database_.run(statement);
  database_.run(fmt::format("PRAGMA application_id = {}", application_id));
  database_.run(fmt::format("PRAGMA user_version = {}", store_format_version));
  database_.run("COMMIT");
}

void TrialStore::check_format() const {
  if (database_.value("PRAGMA application_id") != std::to_string(application_id)) {
    reject("{}: this database is not a trial store", path_.string());
  }
  const int64_t version = to_integer(database_.value("PRAGMA user_version")).value_or(0);
  if (version != store_format_version) {
    reject("{}: the store has format version {}{}; this one reads version {}", path_.string(), version,
           version > store_format_version ? ", from a newer temper" : ", which no temper has written",
           store_format_version);
  }
  if (const std::string verdict = database_.value("PRAGMA quick_check(1)"); verdict != "ok") {
    reject("{}: the store is damaged: {}", path_.string(), join(words(verdict), " "));
  }
}

void TrialStore::add(const std::string& problem, const Trial& trial, uint64_t seed) {
  const Outcome& outcome = trial.outcome;
  database_.run(
      "INSERT INTO trials (context, workload, impl, impl_version, knobs, status, seconds, detail, "
      "elapsed_seconds, seed) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
      {context_.id, problem, trial.candidate.impl, trial.version, Json(trial.candidate.knobs).dump(),
       std::string(name_of(outcome.status)), outcome.ok() ? Database::Parameter(outcome.seconds) : nullptr,
       outcome.detail, trial.elapsed_seconds, std::to_string(seed)});
}

void TrialStore::add(const std::string& problem, const StoredFinals& finals) {
  database_.run("INSERT INTO finals (context, workload, scope, ranking) VALUES (?, ?, ?, ?)",
                {context_.id, problem, finals.scope, Json(finals.ranking).dump()});
}

std::vector<StoredContext> TrialStore::contexts() const {
  std::vector<StoredContext> found;
  database_.run(
      "SELECT id, kind, model, arch, threads, cache FROM contexts", {}, [&](const Database::Row& row) {
        found.push_back(
            {row.integer(0),
             {{row.text(1), row.text(2), row.text(3)}, static_cast<int>(row.integer(4)), row.text(5)}});
      });
  return found;
}

std::unordered_set<std::string> TrialStore::problems(int64_t context) const {
  std::unordered_set<std::string> keys;
  database_.run("SELECT DISTINCT workload FROM trials WHERE context = ?", {context},
                [&](const Database::Row& row) { keys.insert(row.text(0)); });
  return keys;
}

std::vector<Trial> TrialStore::trials(const std::string& problem) const {
  return trials_where("context = ? AND workload = ? ORDER BY id", {context_.id, problem});
}

std::vector<Trial> TrialStore::fastest_trials(int64_t context, const std::string& problem,
                                              const std::string& impl, int64_t most) const {
  return trials_where("context = ? AND workload = ? AND impl = ? ORDER BY seconds NULLS LAST LIMIT ?",
                      {context, problem, impl, most});
}

std::vector<Trial> TrialStore::trials_where(const std::string& clauses,
                                            const std::vector<Database::Parameter>& parameters) const {
  std::vector<Trial> found;
  database_.run(
      "SELECT impl, knobs, impl_version, status, seconds, detail, elapsed_seconds FROM trials WHERE " +
          clauses,
      parameters, [&](const Database::Row& row) {
        found.push_back(read_row(path_, [&] {
          const Outcome outcome{parse_status(row.text(3)), row.real(4), row.text(5)};
          if (outcome.ok() && outcome.seconds <= 0) reject("a trial that passed has no time");
          return Trial{.candidate = {row.text(0), Json::parse(row.text(1)).get<Knobs>()},
                       .version = static_cast<int>(row.integer(2)),
                       .outcome = outcome,
                       .elapsed_seconds = row.real(6)};
        }));
      });
  return found;
}

std::optional<StoredFinals> TrialStore::latest_finals(const std::string& problem) const {
  std::optional<StoredFinals> found;
  database_.run(
      "SELECT scope, ranking FROM finals WHERE context = ? AND workload = ? ORDER BY id DESC LIMIT 1",
      {context_.id, problem}, [&](const Database::Row& row) {
        found = read_row(path_,
                         [&] { return StoredFinals{row.text(0), Json::parse(row.text(1)).get<Ranking>()}; });
      });
  return found;
}

}  // namespace temper
