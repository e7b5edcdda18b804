#include "tuner/store/sqlite.h"

#include <sqlite3.h>
#include <unistd.h>

#include "core/error.h"
#include "core/text.h"

namespace temper::tuner {
namespace {

// How long to wait for another process's write. The longest is a merge of two large stores.
constexpr int busy_milliseconds = 60'000;

int bind_parameter(sqlite3_stmt* statement, int position, const Database::Parameter& parameter) {
  if (const auto* integer = std::get_if<int64_t>(&parameter))
    return sqlite3_bind_int64(statement, position, *integer);
  if (const auto* real = std::get_if<double>(&parameter))
    return sqlite3_bind_double(statement, position, *real);
  if (const auto* text = std::get_if<std::string>(&parameter)) {
    return sqlite3_bind_text(statement, position, text->data(), static_cast<int>(text->size()),
                             SQLITE_STATIC);
  }
  return sqlite3_bind_null(statement, position);
}

// Even a reader needs a write-ahead log and its index beside the file. It joins those that are there. Others
// it has to make, and only a connection that may write removes them again. Where nobody can make them, there
// is no writer to watch for.
const char* reading_mode(const Path& file) {
  if (access((file.string() + "-wal").c_str(), F_OK) == 0) return "mode=ro";
  return access(file.c_str(), W_OK) == 0 && access(file.parent_path().c_str(), W_OK) == 0 ? "mode=rw"
                                                                                          : "immutable=1";
}

std::string uri_of(const Path& path, Database::Access access) {
  const Path file = resolved(path);
  return fmt::format("file://{}?{}",
                     replace_all(replace_all(replace_all(file.string(), "%", "%25"), "?", "%3f"), "#", "%23"),
                     access == Database::Access::read ? reading_mode(file) : "mode=rwc");
}

}  // namespace

int64_t Database::Row::integer(int column) const { return sqlite3_column_int64(statement_, column); }

double Database::Row::real(int column) const { return sqlite3_column_double(statement_, column); }

std::string Database::Row::text(int column) const {
  const auto* text = reinterpret_cast<const char*>(sqlite3_column_text(statement_, column));
  return text != nullptr ? text : "";
}

Database::Database(const Path& path, Access access) : path_(path), connection_(nullptr, sqlite3_close) {
  const std::string uri = uri_of(path, access);
  sqlite3* connection = nullptr;
  const int result = sqlite3_open_v2(uri.c_str(), &connection,
                                     SQLITE_OPEN_URI | SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE, nullptr);
  connection_.reset(connection);
  if (result != SQLITE_OK) report_error();
  sqlite3_busy_timeout(connection, busy_milliseconds);
  if (access == Access::read) run("PRAGMA query_only = ON");
}

void Database::attach(const Path& other, const std::string& name) const {
  run("ATTACH ? AS ?", {uri_of(other, Access::read), name});
}

bool Database::has_table(const std::string& name) const {
  bool found = false;
  run("SELECT 1 FROM sqlite_master WHERE name = ?", {name}, [&](const Row&) { found = true; });
  return found;
}

void Database::run(const std::string& sql, const std::vector<Parameter>& parameters,
                   const std::function<void(const Row&)>& each_row) const {
  sqlite3_stmt* prepared = nullptr;
  if (sqlite3_prepare_v2(connection_.get(), sql.c_str(), -1, &prepared, nullptr) != SQLITE_OK) report_error();
  const std::unique_ptr<sqlite3_stmt, int (*)(sqlite3_stmt*)> statement(prepared, sqlite3_finalize);
  for (size_t i = 0; i < parameters.size(); ++i) {
    if (bind_parameter(prepared, static_cast<int>(i) + 1, parameters[i]) != SQLITE_OK) report_error();
  }
  for (int result = sqlite3_step(prepared); result != SQLITE_DONE; result = sqlite3_step(prepared)) {
    if (result != SQLITE_ROW) report_error();
    if (each_row) each_row(Row(prepared));
  }
}

std::string Database::value(const std::string& sql) const {
  std::vector<std::string> values;
  run(sql, {}, [&](const Row& row) { values.push_back(row.text(0)); });
  return values.empty() ? "" : values.front();
}

void Database::report_error() const {
  const int code = sqlite3_errcode(connection_.get());
  std::string message = sqlite3_errmsg(connection_.get());
  if (const int cause = sqlite3_system_errno(connection_.get());
      cause != 0 && (code == SQLITE_IOERR || code == SQLITE_CANTOPEN))
    message += ": " + std::generic_category().message(cause);
  if (code == SQLITE_NOTADB || code == SQLITE_CORRUPT || code == SQLITE_ERROR) {
    reject("{}: the store is damaged: {}", path_.string(), message);
  }
  if (code == SQLITE_CANTOPEN || code == SQLITE_READONLY) reject("{}: {}", path_.string(), message);
  fail("{}: {}", path_.string(), message);
}

}  // namespace temper::tuner
