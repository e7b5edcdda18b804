#include <algorithm>

#include "cli/commands/commands.h"
#include "cli/print/output.h"
#include "cli/table_verbs.h"
#include "core/system/file_uses.h"
#include "schedules/dispatch/table/table_changes.h"
#include "schedules/dispatch/table/table_file.h"
#include "tuner/store/store_merge.h"

namespace temper::cli {
namespace {

struct MergeFlags {
  Names files;
  std::string out;
  std::string store;
  tuner::TargetOptions target;
};

void report_conflict(const Conflict& conflict) {
  const auto text = [](const TableEntry& entry) {
    const Timed& winner = entry.ranking.winner;
    return fmt::format("{} ({})", winner.candidate.text(), format_seconds(winner.seconds.estimate));
  };
  fmt::print(stderr, "conflict: {} on {}: kept {} over {}, which is {}\n", conflict.kept.workload,
             conditions_heading(conflict.kept.conditions), text(conflict.kept), text(conflict.dropped),
             conflict.was_outdated ? "stale or unknown to this build" : "no faster");
}

int merge_tables(const Registry& registry, const MergeFlags& given) {
  if (given.files.empty()) reject("give the tables to merge");
  if (!given.out.empty()) claim_output("--out", given.out, FileKind::table);
  const Scope scope = tuner::ScopeOptions{.target = given.target}.resolve(registry);
  const auto is_outdated = [&](const TableEntry& entry) { return scope.is_outdated(entry); };
  std::vector<Table> tables;
  Names stores;
  for (const std::string& file : given.files)
    tuner::is_database(file) ? stores.push_back(file) : tables.push_back(read_table(file, registry.ops()));
  if (!stores.empty() && given.store.empty())
    reject("{} is a store, so give the --store to add it to", stores.front());
  if (stores.empty() && !given.store.empty())
    reject("--store is for the stores among the files, but there is none");
  if (!stores.empty()) {
    for (const std::string& store : stores) note_input(store, FileKind::store);
    claim_output("--store", given.store, FileKind::store);
    for (const std::string& store : stores) tuner::merge_store(store, given.store);
    fmt::print(stderr, "wrote {}\n", given.store);
  }
  if (tables.empty() && given.out.empty()) return exit_fine;
  const auto merge_all = [&](Table& merged) {
    for (const Table& table : tables)
      std::ranges::for_each(merge_into(merged, table, is_outdated), report_conflict);
  };

  if (given.out.empty() || is_stream(given.out)) {
    Table merged;
    merge_all(merged);
    given.out.empty() ? fmt::print("{}", table_text(merged)) : replace_file(given.out, {table_text(merged)});
  } else {
    update_table(given.out, registry.ops(), merge_all);
    fmt::print(stderr, "wrote {}\n", given.out);
  }
  return exit_fine;
}

}  // namespace

void add_table_merge(Flags& parent, const Registry& registry) {
  Flags& flags = parent.command(
      "merge", "Join tables. Of two entries for one key, one that is not stale wins, and then the faster");
  const auto given = std::make_shared<MergeFlags>();
  flags.texts("FILE", "", given->files, "The tables, and any stores");
  flags.text("--store", "FILE", given->store, "The store to merge those stores into");
  flags.text("--out", "FILE", given->out,
             "The table to merge them into, whose entries take part; default: print the result");
  flags.text("--target", "TARGET", given->target.target,
             "The device whose toolchain is current; default: this processor");
  flags.on_run([given, &registry] { return merge_tables(registry, *given); });
}

}  // namespace temper::cli
