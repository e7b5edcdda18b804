#include <algorithm>

#include "core/error.h"
#include "import/import.h"
#include "schedules/ops/suite.h"

namespace temper::importer {
namespace {

// A default label is the workload's text, which a repeat follows with _2, _3 and so on.
bool is_default_label(const std::string& label, const std::string& workload) {
  return label == workload ||
         (label.starts_with(workload + "_") && to_integer(label.substr(workload.size() + 1)));
}

}  // namespace

Imported import_calls(const OpTable& ops, const Path& path, const Names& dims) {
  Imported file = import_file(ops, path, dims);
  if (!dims.empty() && !file.is_model) reject("--dim is for a model, and {} is not one", path.string());
  if (!file.format.empty()) return file;
  const SuiteText text{path, std::move(file.suite)};
  Imported imported{.format = "a suite", .has_labels = true};
  for (const SuiteItem& item : merge_duplicates(parse_suite(ops, {&text, 1}))) {
    const std::string workload = item.workload.text();
    imported.calls.push_back({workload + (item.cache == Cache::cold ? " cache=cold" : ""),
                              is_default_label(item.label, workload) ? "" : item.label, item.count});
  }
  return imported;
}

std::string suite_label(std::string_view name) {
  constexpr size_t longest = 200;
  name.remove_prefix(std::min(name.find_first_not_of("/ "), name.size()));
  std::string label = printable(printable(name).substr(0, longest));  // The cut may split a character.
  const auto is_special = [](unsigned char c) {
    return c < 0x80 && std::isalnum(c) == 0 && std::string_view(".-:+#").find(c) == std::string_view::npos;
  };
  std::ranges::replace_if(label, is_special, '_');
  return replace_all(label, "\u00a0", "_");
}

std::string Imported::label_of(const ImportedCall& call) const {
  return has_labels ? call.name : suite_label(call.name);
}

std::string Imported::suite_text() const {
  std::string text = suite;
  for (const ImportedCall& call : calls) {
    text += call.workload;
    const std::string label = label_of(call);
    if (!label.empty()) text += " " + label_setting(label);
    text += call.count > 1 ? fmt::format(" count={}\n", call.count) : "\n";
  }
  return text;
}

std::string Imported::summary() const {
  int64_t taken = 0;
  for (const ImportedCall& call : calls) taken += call.count;
  Names lines{fmt::format("{}, with {} of {}", format, counted(taken, "call"),
                          counted(std::ssize(calls), "workload"))};
  for (const std::string& note : notes) lines.push_back("  " + note);

  std::vector<LeftOutCalls> sorted = left_out;
  std::ranges::stable_sort(sorted, std::greater<>(), &LeftOutCalls::count);
  for (const auto& [op, reason, count] : sorted)
    lines.push_back(fmt::format("  left out {} {}: {}", count, printable(op), printable(reason)));
  return join(lines, "\n");
}

}  // namespace temper::importer
