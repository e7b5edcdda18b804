#include "tuner/merge.h"

#include "core/system/file_uses.h"
#include "schedules/dispatch/table/table_changes.h"
#include "schedules/dispatch/table/table_file.h"
#include "tuner/store/store_merge.h"

namespace temper::tuner {
namespace {

void report_conflict(const Conflict& conflict, const ProgressCallback& progress) {
  const auto text = [](const TableEntry& entry) {
    const Timed& winner = entry.ranking.winner;
    return fmt::format("{} ({})", winner.candidate.text(), format_seconds(winner.seconds.estimate));
  };
  progress.message("conflict: {} on {}: kept {} over {}, which is {}", conflict.kept.workload,
                   conflict.kept.conditions.text(), text(conflict.kept), text(conflict.dropped),
                   conflict.was_outdated ? "stale or unknown to this build" : "no faster");
}

}  // namespace

std::string merge_files(const MergeRequest& request, const ProgressCallback& progress) {
  const Registry& registry = request.registry;
  if (request.files.empty()) reject("give the tables to merge");
  if (!request.out.empty()) claim_output("--out", request.out, FileKind::table);
  const Scope scope = ScopeOptions{.target = request.target}.resolve(registry);
  const auto is_outdated = [&](const TableEntry& entry) { return scope.is_outdated(entry); };
  std::vector<Table> tables;
  Names stores;
  for (const std::string& file : request.files)
    is_database(file) ? stores.push_back(file) : tables.push_back(read_table(file, registry.ops()));
  if (!stores.empty() && request.store.empty())
    reject("{} is a store, so give the --store to add it to", stores.front());
  if (stores.empty() && !request.store.empty())
    reject("--store is for the stores among the files, but there is none");
  if (!stores.empty()) {
    for (const std::string& store : stores) note_input(store, FileKind::store);
    claim_output("--store", request.store, FileKind::store);
    for (const std::string& store : stores) merge_store(store, request.store);
    progress.message("wrote {}", request.store);
  }
  if (tables.empty() && request.out.empty()) return "";
  const auto merge_all = [&](Table& merged) {
    for (const Table& table : tables) {
      for (const Conflict& conflict : merge_into(merged, table, is_outdated))
        report_conflict(conflict, progress);
    }
  };
  if (request.out.empty() || is_stream(request.out)) {
    Table merged;
    merge_all(merged);
    if (request.out.empty()) return table_text(merged);
    replace_file(request.out, {table_text(merged)});
  } else {
    update_table(request.out, registry.ops(), merge_all);
    progress.message("wrote {}", request.out);
  }
  return "";
}

}  // namespace temper::tuner
