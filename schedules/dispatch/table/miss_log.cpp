#include "schedules/dispatch/table/miss_log.h"

#include <algorithm>
#include <unordered_map>

#include "core/error.h"
#include "core/system/file_uses.h"

namespace temper::inline schedules {
namespace {

constexpr std::string_view count_setting = " count=";
constexpr const char* log_heading =
    "# Workloads that the table had no entry for. `temper tune` takes this file.\n";

}  // namespace

void log_misses(const Path& path, const OpTable& ops, const Suite& misses) {
  if (misses.empty()) return;
  const bool is_file = !is_stream(path);
  const std::optional<FileLock> lock = is_file ? std::optional<FileLock>(path) : std::nullopt;
  std::string text =
      is_file && std::filesystem::exists(path) ? read_file(path, max_suite_bytes, FileKind::miss_log) : "";
  if (text.empty()) text = log_heading;
  if (!text.ends_with('\n')) text += '\n';

  Names lines = split(text, "\n");
  lines.pop_back();
  std::unordered_map<std::string, std::pair<size_t, int64_t>> logged;  // The line, and its count.
  for (size_t i = 0; i < lines.size(); ++i) {
    const size_t end = lines[i].rfind(count_setting);
    if (end == std::string::npos) continue;
    if (const auto count = to_integer(lines[i].substr(end + count_setting.size())); count > 0)
      logged.try_emplace(lines[i].substr(0, end), i, *count);
  }
  for (const SuiteItem& item : misses) {
    const std::string workload = item.workload.text() + (item.cache == Cache::cold ? " cache=cold" : "");
    auto& [line, count] = logged.try_emplace(workload, lines.size(), 0).first->second;
    if (line == lines.size()) lines.emplace_back();
    count = std::min(std::min(count, max_count) + item.count, max_count);
    lines[line] = fmt::format("{}{}{}", workload, count_setting, count);
  }

  const SuiteText result{path.string(), join(lines, "\n") + "\n"};
  rejecting_at("the log of misses must be a suite", [&] { parse_suite(ops, {&result, 1}); });
  lock ? lock->replace(result.text) : replace_file(path, {result.text});
}

}  // namespace temper::inline schedules
