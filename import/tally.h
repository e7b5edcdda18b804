// Counts what becomes of each record in a log: a workload, or a reason to leave it out.
//
// A reader turns a record into workload notation. Where temper can't run the record it rejects it, and the
// message is the reason. Logs repeat a few records many times, so each outcome is remembered.
#pragma once

#include <deque>
#include <unordered_map>

#include "core/error.h"
#include "core/function_ref.h"
#include "import/import.h"
#include "schedules/ops/workload.h"

namespace temper::importer {

constexpr std::string_view no_such_op = "temper has no such op";

// A record that its own tool would not have written.
class Malformed : public InputError {
 public:
  using InputError::InputError;
};

template <class... Args>
[[noreturn]] void malformed(fmt::format_string<Args...> format, Args&&... args) {
  throw Malformed(fmt::format(format, std::forward<Args>(args)...));
}

class Tally {
 public:
  using Outcome = uint32_t;

  explicit Tally(const OpTable& ops) : ops_(ops) {}

  // `record` is all that `describe` depends on. Malformed passes through.
  Outcome outcome_of(std::string_view op, std::string_view record, FunctionRef<std::string()> describe,
                     std::string_view name = "");

  // `where` is said of the first one.
  Outcome reason(std::string_view op, std::string_view text, std::string_view where = "");

  bool is_workload(Outcome outcome) const { return entries_[outcome].op.empty(); }
  const std::string& op_of(Outcome reason) const { return entries_[reason].op; }
  void count(Outcome outcome, int64_t calls = 1);

  // Said once, however often it is given.
  void note(const std::string& text);

  Imported finish(std::string format);

 private:
  struct Entry {
    std::string op;  // Empty for a workload.
    std::string text;
    std::string name;
    int64_t count = 0;
  };

  Outcome workload(const Workload& parsed, std::string_view name);

  const OpTable& ops_;
  std::deque<Entry> entries_;
  std::unordered_map<std::string, Outcome> workloads_;
  size_t workload_bytes_ = 0;
  std::unordered_map<std::string, Outcome> reasons_;
  std::unordered_map<std::string, Outcome> remembered_;
  size_t remembered_bytes_ = 0;
  std::string key_;
  Names notes_;
};

// These two take what a record holds, and find anything else malformed.
int64_t read_size(std::string_view text);
double read_real(std::string_view text);

}  // namespace temper::importer
