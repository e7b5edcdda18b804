#include "tuner/store/store_file.h"

#include "core/text.h"

namespace temper::tuner {
namespace {

// "TMPR", in the header field that SQLite keeps for the purpose.
constexpr int application_id = 0x544d5052;

// Says whether it is blank, as a file that was just made is, and otherwise requires a sound store.
bool check_store_format(const Database& store) {
  const std::string path = store.path().string();
  // SQLite takes a file of one byte for an empty database.
  if (std::error_code ignored; std::filesystem::file_size(path, ignored) == 1)
    reject("{}: the store is damaged: file is not a database", path);
  const int64_t version = to_integer(store.value("PRAGMA user_version")).value_or(0);
  if (version == 0 && store.value("SELECT count(*) FROM sqlite_master") == "0") return true;

  if (store.value("PRAGMA application_id") != std::to_string(application_id))
    reject("{}: this database is not a trial store", path);
  if (version != store_format_version) {
    reject("{}: the store has format version {}{}; this one reads version {}", path, version,
           version > store_format_version ? ", from a newer temper" : ", which no temper has written",
           store_format_version);
  }
  if (const std::string verdict = store.value("PRAGMA quick_check(1)"); verdict != "ok")
    reject("{}: the store is damaged: {}", path, join(words(verdict), " "));
  return false;
}

}  // namespace

Database open_store(const Path& path, std::span<const char* const> schema) {
  Database store(path);
  // SQLite doesn't wait its turn to change journal mode.
  const FileLock lock(path);
  const bool is_blank = check_store_format(store);
  store.run("BEGIN IMMEDIATE");
  for (const char* statement : schema) store.run(statement);
  if (is_blank) {
    store.run(fmt::format("PRAGMA application_id = {}", application_id));
    store.run(fmt::format("PRAGMA user_version = {}", store_format_version));
  }
  store.run("COMMIT");
  // With a write-ahead log, a commit survives the process without waiting for the disk.
  store.run("PRAGMA journal_mode = WAL");
  store.run("PRAGMA synchronous = NORMAL");
  return store;
}

Database open_store_to_read(const Path& path) {
  if (std::error_code error; !std::filesystem::is_regular_file(path, error))
    reject("can't read {}: {}", path.string(), error ? error.message() : "it is not a regular file");
  Database store(path, Database::Access::read);
  store.run("BEGIN");
  check_store_format(store);
  return store;
}

}  // namespace temper::tuner
