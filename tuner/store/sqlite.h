// A thin owner of an SQLite connection. Values are always bound, never pasted into SQL.
#pragma once

#include <functional>
#include <memory>
#include <variant>
#include <vector>

#include "core/system/file.h"

struct sqlite3;
struct sqlite3_stmt;

namespace temper::tuner {

class Database {
 public:
  using Parameter = std::variant<std::nullptr_t, int64_t, double, std::string>;

  class Row {
   public:
    explicit Row(sqlite3_stmt* statement) : statement_(statement) {}
    int64_t integer(int column) const;
    double real(int column) const;
    std::string text(int column) const;

   private:
    sqlite3_stmt* statement_;
  };

  // Writing creates the file if it is missing. Reading changes nothing, and leaves no file behind.
  enum class Access : uint8_t { write, read };

  explicit Database(const Path& path, Access access = Access::write);

  const Path& path() const { return path_; }

  // Statements can then read the other's tables, as NAME.TABLE.
  void attach(const Path& other, const std::string& name) const;

  bool has_table(const std::string& name) const;

  // Runs one statement. A file that is damaged or can't be opened is an InputError; a full disk is a
  // RunError.
  void run(const std::string& sql, const std::vector<Parameter>& parameters = {},
           const std::function<void(const Row&)>& each_row = {}) const;

  // The first column of the first row.
  std::string value(const std::string& sql) const;

 private:
  [[noreturn]] void report_error() const;

  Path path_;
  std::unique_ptr<sqlite3, int (*)(sqlite3*)> connection_;
};

}  // namespace temper::tuner
