#include "import/common/call_counter.h"

#include <algorithm>

#include "schedules/ops/notation.h"
#include "schedules/ops/suite.h"

namespace temper::importer {
namespace {

// With these, memory does not depend on what a log holds.
constexpr size_t max_workload_bytes = 16'000'000;
constexpr size_t max_cache_bytes = 48'000'000;
constexpr size_t cache_entry_bytes = 100;  // Beside its text.
constexpr size_t max_reasons = 1000;
constexpr size_t longest_kept_text = 300;

}  // namespace

CallCounter::EntryId CallCounter::entry_for(std::string_view op, std::string_view record,
                                            FunctionRef<std::string()> describe, std::string_view name) {
  key_.assign(op).append("\n").append(record);
  if (const auto known = cache_.find(key_); known != cache_.end()) return known->second;
  if (record.size() > max_line_bytes)
    return reason(op, fmt::format("its record is longer than the limit of {} bytes", max_line_bytes));

  std::optional<Workload> parsed;
  EntryId entry = 0;
  try {
    parsed = parse_workload(ops_, describe());
  } catch (const Malformed&) {
    throw;
  } catch (const InputError& error) {
    entry = reason(op, error.what());
  }
  if (parsed) entry = workload(*parsed, name);

  cache_bytes_ += key_.size() + cache_entry_bytes;
  if (cache_bytes_ > max_cache_bytes) {
    cache_.clear();
    cache_bytes_ = 0;
  }
  cache_.emplace(key_, entry);
  return entry;
}

CallCounter::EntryId CallCounter::workload(const Workload& parsed, std::string_view name) {
  const auto [place, is_new] = workloads_.try_emplace(parsed.key(), entries_.size());
  if (!is_new) return place->second;
  entries_.push_back({.text = parsed.text(), .name = std::string(name.substr(0, longest_kept_text))});
  workload_bytes_ += entries_.back().text.size() + entries_.back().name.size();
  if (std::ssize(workloads_) > max_suite_workloads || workload_bytes_ > max_workload_bytes) {
    reject("it has more distinct workloads than the limit of {}, or {} of them; import a part of it",
           max_suite_workloads, format_bytes(max_workload_bytes));
  }
  return place->second;
}

CallCounter::EntryId CallCounter::reason(std::string_view op, std::string_view text, std::string_view where) {
  Entry entry{.op = std::string(op.empty() ? "unnamed" : op.substr(0, longest_kept_text)),
              .text = std::string(text.substr(0, longest_kept_text)),
              .name = std::string(where)};
  const auto key = [&] { return entry.op + "\n" + entry.text; };
  if (reasons_.size() >= max_reasons && !reasons_.contains(key()))
    entry = {.op = "more", .text = fmt::format("only {} reasons are kept", max_reasons)};
  const auto [place, is_new] = reasons_.try_emplace(key(), entries_.size());
  if (is_new) entries_.push_back(std::move(entry));
  return place->second;
}

void CallCounter::count(EntryId entry, int64_t calls) {
  int64_t& total = entries_[entry].count;
  if (calls > max_count - total) reject("a count passes the limit of {}", max_count);
  total += calls;
}

void CallCounter::note(const std::string& text) {
  if (std::ranges::find(notes_, text) == notes_.end()) notes_.push_back(text);
}

Imported CallCounter::finish(std::string format) {
  Imported imported{.format = std::move(format), .notes = std::move(notes_)};
  for (auto& [op, text, name, count] : entries_) {
    if (count == 0) continue;
    if (op.empty()) {
      imported.calls.push_back({std::move(text), std::move(name), count});
    } else {
      imported.left_out.push_back({op, name.empty() ? text : fmt::format("{} ({})", text, name), count});
    }
  }
  return imported;
}

int64_t read_size(std::string_view text) {
  const int64_t size = to_integer(text).value_or(-1);
  if (size < 0) malformed("{} is not a size", quote(text));
  return size;
}

double read_real(std::string_view text) {
  const std::optional<double> number = to_real(text);
  if (!number) malformed("{} is not a number", quote(text));
  return *number;
}

}  // namespace temper::importer
