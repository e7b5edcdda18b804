// Counts the calls in a log: for each distinct workload, and for each reason that a call is left out.
//
// A parser translates a record into a workload's text. If temper can't run the record, the parser rejects it,
// and the error's message becomes the reason. Logs repeat a few records many times, so translations are
// cached.
#pragma once

#include <deque>
#include <unordered_map>

#include "core/error.h"
#include "core/function_ref.h"
#include "import/import.h"
#include "schedules/ops/workload.h"

namespace temper::importer {

constexpr std::string_view no_such_op = "temper has no such op";
constexpr std::string_view no_quantised_convolutions = "temper does not import this quantised convolution";

// A record that its own tool would not have written.
class Malformed : public InputError {
 public:
  using InputError::InputError;
};

template <class... Args>
[[noreturn]] void malformed(fmt::format_string<Args...> format, Args&&... args) {
  throw Malformed(fmt::format(format, std::forward<Args>(args)...));
}

class CallCounter {
 public:
  using EntryId = uint32_t;  // A distinct workload, or a distinct reason to leave a call out.

  explicit CallCounter(const OpTable& ops) : ops_(ops) {}

  // `describe` gives the workload's text, and `record` is its key in the cache. Malformed passes through.
  EntryId entry_for(std::string_view op, std::string_view record, FunctionRef<std::string()> describe,
                    std::string_view name = "");

  // The summary gives the `where` of the first call with this reason.
  EntryId reason(std::string_view op, std::string_view text, std::string_view where = "");

  bool is_workload(EntryId entry) const { return entries_[entry].op.empty(); }
  const std::string& op_of(EntryId reason) const { return entries_[reason].op; }
  void count(EntryId entry, int64_t calls = 1);

  // A line for the summary. Repeats are dropped.
  void note(const std::string& text);

  Imported finish(std::string format);

 private:
  struct Entry {
    std::string op;  // Empty for a workload.
    std::string text;
    std::string name;
    int64_t count = 0;
  };

  EntryId workload(const Workload& parsed, std::string_view name);

  const OpTable& ops_;
  std::deque<Entry> entries_;
  std::unordered_map<std::string, EntryId> workloads_;
  size_t workload_bytes_ = 0;
  std::unordered_map<std::string, EntryId> reasons_;
  std::unordered_map<std::string, EntryId> cache_;
  size_t cache_bytes_ = 0;
  std::string key_;
  Names notes_;
};

// Each parses a record's field, and throws Malformed if it is not such a number.
int64_t read_size(std::string_view text);
double read_real(std::string_view text);

}  // namespace temper::importer
