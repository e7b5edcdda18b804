#include "bench/selector.h"

#include "core/system/file_uses.h"
#include "schedules/dispatch/table/miss_log.h"

namespace temper::bench {

Selector::Selector(const Registry& registry, const SelectorOptions& options, ProgressCallback progress)
    : registry_(registry),
      options_(options),
      progress_(std::move(progress)),
      table_(options.table.read(registry.ops())) {
  if (!options.miss_log.empty()) claim_output("--log-misses", options.miss_log, FileKind::miss_log);
}

Selection Selector::select(const Scope& scope, const SuiteItem& item) {
  if (!scope.filter.knobs.empty() && (options_.strict || !options_.miss_log.empty()))
    reject("--knobs leaves the table unread, so it can't go with --strict or --log-misses");
  Selection selection = scope.select(item.workload, table_);
  if (selection.is_miss()) misses_.emplace_back(item).cache = scope.target.cache;
  for (const std::string& name : selection.unknown) {
    if (noted_unknown_.insert(quote(name)).second)
      progress_.message(
          "warning: passing over the table's entries for {}: this build has no such implementation",
          quote(name));
  }
  if (selection.is_from_another_model && !selection.is_borrowed && options_.strict)
    progress_.message("note: {}: the table's entry was tuned on {}", item.label,
                      printable(selection.entry->conditions.device.model));
  if (selection.is_miss() && selection.unknown.empty() && !selection.passed_over.empty())
    progress_.message("note: {}: passed over the table's {}", item.label, selection.passed_over.front());
  if (selection.entry != nullptr && !scope.staleness(*selection.entry).reasons.empty() &&
      !std::exchange(has_noted_stale_, true))
    progress_.message(
        "note: stale entries are serving; `table show` says why, and `table refresh` renews them");
  return selection;
}

void Selector::account_for_misses() const {
  if (!options_.miss_log.empty()) log_misses(options_.miss_log, registry_.ops(), misses_);
  if (!options_.strict || misses_.empty()) return;
  fail("--strict: {} has no usable entry for {}{}", options_.table.path().string(),
       misses_.front().workload.text(),
       misses_.size() > 1 ? fmt::format(", nor for {} more", misses_.size() - 1) : "");
}

}  // namespace temper::bench
