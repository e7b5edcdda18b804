// `temper table show`: a table's entries, or how much of a suite they cover.

#include "bench/inspect/coverage.h"
#include "cli/commands/commands.h"
#include "schedules/dispatch/table/table_file.h"

namespace temper::cli {
namespace {

struct ShowFlags {
  const Registry& registry;
  tuner::TableOption table;
  Sources coverage;
  tuner::ScopeOptions scope;
};

// Gives how many are stale.
int64_t print_entries(std::span<const TableEntry* const> entries, const Scope& scope) {
  fmt::print("{}\n", entries.front()->conditions.text());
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
  print(columns);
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
    Json json = parse_json(entry_line(marked));

    if (!reasons.empty()) json["stale"] = reasons;
    marked.stored = json_text(json);
    table.put(std::move(marked));
  }
  return table_text(table);
}

void print_coverage(const Suite& suite, const std::vector<bench::Covered>& rows, bool json) {
  double total = 0;
  for (const bench::Covered& row : rows) total += row.seconds;
  std::map<std::string, double> shares{{"table", 0}, {"nearest", 0}, {"plevel", 0}};
  Json workloads = Json::array();
  Columns columns("lrlrrl");
  columns.add({"workload", "count", "source", "time", "share"});
  for (size_t i = 0; i < rows.size(); ++i) {
    const auto& [source, seconds, is_stale, passed_over] = rows[i];
    shares[source] += seconds / total;
    workloads.push_back({{"name", suite[i].label},
                         {"workload", suite[i].workload.text()},
                         {"count", suite[i].count},
                         {"source", source},
                         {"seconds", seconds},
                         {"share", seconds / total},
                         {"stale", is_stale},
                         {"passed_over", passed_over}});
    columns.add({suite[i].label, std::to_string(suite[i].count), source,
                 (source == "table" ? "" : "~") + format_seconds(seconds),
                 fmt::format("{:.1f}%", 100 * seconds / total),
                 !passed_over.empty() ? "passed over " + passed_over
                 : is_stale           ? "stale"
                                      : ""});
  }
  if (json) return print_json({{"shares", shares}, {"seconds", total}, {"workloads", workloads}});
  print(columns);
  fmt::print(
      "\n{:.1f}% of the time is covered by entries of its own, {:.1f}% by near shapes or other models, and "
      "{:.1f}% is left to plevel\n",
      100 * shares["table"], 100 * shares["nearest"], 100 * shares["plevel"]);
}

int show_table(const ShowFlags& request, bool json) {
  const Scope scope = request.scope.resolve(request.registry);
  Table table = request.table.read(request.registry.ops());
  if (!request.coverage.empty()) {
    const Suite suite = merge_duplicates(load_sources(scope, request.coverage, ProgressLine()));
    print_coverage(suite, bench::coverage(scope, table, suite), json);
  } else if (json) {
    fmt::print("{}", text_with_staleness(std::move(table), scope));
  } else if (table.entries().empty()) {
    fmt::print("{} has no entries\n", request.table.path().string());
  } else {
    print_table(table, scope);
  }
  return exit_fine;
}

}  // namespace

void add_table_show(Flags& parent, const Registry& registry) {
  auto [flags, request, json] =
      add_command(parent, "show", "Print a table's entries by device, and which are stale",
                  ShowFlags{registry}, show_table);
  declare_table(flags, request.table, true);
  flags.repeated("--coverage", "SOURCE", request.coverage.names,
                 "Say instead what share of this suite's time the table covers");
  declare_dims(flags, request.coverage.dims);
  declare_scope(flags, request.scope, json);
}

}  // namespace temper::cli
