#include "cli/chooser.h"

#include "core/system/file_uses.h"
#include "schedules/dispatch/table/miss_log.h"

namespace temper::cli {

void ChooserFlags::declare(Flags& flags) {
  declare_table(flags, table);
  flags.text("--log-misses", "FILE", miss_log,
             "Add workloads that have no entry of their own to this suite, with counts");
  flags.flag("--strict", strict, "Fail if a workload has no entry of its own");
}

Chooser::Chooser(const Registry& registry, const ChooserFlags& given)
    : registry_(registry), given_(given), table_(given.table.read(registry.ops())) {
  if (!given.miss_log.empty()) claim_output("--log-misses", given.miss_log, FileKind::miss_log);
}

void Chooser::warn_once(const std::string& topic, const std::string& text) {
  if (warned_.insert(topic).second) fmt::print(stderr, "{}\n", text);
}

Selection Chooser::choose(const Scope& scope, const SuiteItem& item) {
  if (!scope.filter.knobs.empty() && (given_.strict || !given_.miss_log.empty()))
    reject("--knobs leaves the table unread, so it can't go with --strict or --log-misses");
  Selection selection = scope.select(item.workload, table_);
  if (selection.is_miss()) misses_.emplace_back(item).cache = scope.target.cache;
  for (const std::string& name : selection.unknown) {
    warn_once(
        quote(name),
        fmt::format("warning: passing over the table's entries for {}: this build has no such implementation",
                    quote(name)));
  }
  if (selection.is_from_another_model && !selection.is_borrowed && given_.strict)
    fmt::print(stderr, "note: {}: the table's entry was tuned on {}\n", item.label,
               printable(selection.entry->conditions.device.model));
  if (selection.is_miss() && selection.unknown.empty() && !selection.passed_over.empty())
    fmt::print(stderr, "note: {}: passed over the table's {}\n", item.label, selection.passed_over.front());
  if (selection.entry != nullptr && !scope.staleness(*selection.entry).reasons.empty())
    warn_once("stale",
              "note: stale entries are serving; `table show` says why, and `table refresh` renews them");
  return selection;
}

void Chooser::account_for_misses() const {
  if (!given_.miss_log.empty()) log_misses(given_.miss_log, registry_.ops(), misses_);
  if (!given_.strict || misses_.empty()) return;
  fail("--strict: {} has no usable entry for {}{}", given_.table.path().string(),
       misses_.front().workload.text(),
       misses_.size() > 1 ? fmt::format(", nor for {} more", misses_.size() - 1) : "");
}

}  // namespace temper::cli
