#include <nlohmann/json.hpp>

#include "cli/commands/commands.h"
#include "cli/flags/selection.h"
#include "cli/print/output.h"
#include "cli/print/progress.h"
#include "cli/table_verbs.h"
#include "schedules/dispatch/table/table_file.h"

namespace temper::cli {
namespace {

struct ShowFlags {
  tuner::TableOption table;
  Sources coverage;
  ScopeFlags scope;
};

// Gives how many are stale.
int64_t print_entries(std::span<const TableEntry* const> entries, const Scope& scope) {
  fmt::print("{}\n", conditions_heading(entries.front()->conditions));
  Columns columns("llrrrll", "  ");
  columns.add({"workload", "implementation", "default", "tuned", "speed-up", "knobs"});
  int64_t stale = 0;
  for (const TableEntry* entry : entries) {
    const Ranking& ranking = entry->ranking;
    const Staleness staleness = scope.staleness(*entry);
    stale += staleness.reasons.empty() ? 0 : 1;
    columns.add({entry->workload, ranking.winner.candidate.impl,
                 format_seconds(ranking.baseline.seconds.estimate),
                 format_seconds(ranking.winner.seconds.estimate), fmt::format("{:.2f}x", speed_up(ranking)),
                 ranking.winner.candidate.knobs.text(),
                 staleness.is_foreign        ? "unknown to this build"
                 : staleness.reasons.empty() ? ""
                                             : "stale: " + join(staleness.reasons, "; ")});
    if (const auto& own = ranking.own) {
      columns.add({"  without externs", own->candidate.impl, "", format_seconds(own->seconds.estimate), "",
                   own->candidate.knobs.text()});
    }
    if (const auto& narrowed = entry->narrowed) {
      columns.add({"  without the default", narrowed->winner.candidate.impl, "",
                   format_seconds(narrowed->winner.seconds.estimate), "",
                   narrowed->winner.candidate.knobs.text()});
    }
  }
  fmt::print("{}", columns.text());
  return stale;
}

void print_table(const Table& table, const Scope& scope) {
  const std::vector<const TableEntry*> entries = table.entries();
  int64_t stale = 0;
  for (auto first = entries.begin(), end = first; first != entries.end(); first = end) {
    while (end != entries.end() && (*end)->conditions == (*first)->conditions) ++end;
    if (first != entries.begin()) fmt::print("\n");
    stale += print_entries({first, end}, scope);
  }
  if (stale > 0) fmt::print("\n{} of {} to renew with `table refresh`\n", stale, entries.size());
}

std::string text_with_staleness(Table table, const Scope& scope) {
  for (const TableEntry* entry : table.entries()) {
    const Names reasons = scope.staleness(*entry).reasons;
    TableEntry marked = *entry;
    Json json = Json::parse(entry_line(marked));

    if (!reasons.empty()) json["stale"] = reasons;
    marked.stored = json.dump(-1, ' ', false, Json::error_handler_t::replace);
    table.put(std::move(marked));
  }
  return table_text(table);
}

int show_table(const Registry& registry, const ShowFlags& given) {
  const Scope scope = given.scope.resolve(registry);
  Table table = given.table.read(registry.ops());
  if (!given.coverage.empty()) {
    print_coverage(scope, table, merge_duplicates(load_sources(scope, given.coverage, ProgressLine())),
                   given.scope.json);
  } else if (given.scope.json) {
    fmt::print("{}", text_with_staleness(std::move(table), scope));
  } else if (table.entries().empty()) {
    fmt::print("{} has no entries\n", given.table.path().string());
  } else {
    print_table(table, scope);
  }
  return exit_fine;
}

}  // namespace

void add_table_show(Flags& parent, const Registry& registry) {
  Flags& flags = parent.command("show", "Print a table's entries by device, and which are stale");
  const auto given = std::make_shared<ShowFlags>();
  declare_table(flags, given->table, true);
  flags.repeated("--coverage", "SOURCE", given->coverage.names,
                 "Say instead what share of this suite's time the table covers");
  declare_dims(flags, given->coverage.dims);
  given->scope.declare(flags);
  flags.on_run([given, &registry] { return show_table(registry, *given); });
}

}  // namespace temper::cli
