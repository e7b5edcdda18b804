#include "cli/output.h"
#include "cli/selection_flags.h"
#include "cli/verbs.h"
#include "schedules/dispatch/table_file.h"

namespace temper::cli {
namespace {

struct ShowFlags {
  TableFlag table;
  bool json = false;
};

void print_entries(std::span<const TableEntry* const> entries) {
  const Conditions& conditions = entries.front()->conditions;
  fmt::print("{}, {}, {} cache\n", conditions.device.text(), counted(conditions.threads, "thread"),
             conditions.cache);
  Columns columns("llrrrl", "  ");
  columns.add({"workload", "implementation", "default", "tuned", "speed-up", "knobs"});
  for (const TableEntry* entry : entries) {
    const Ranking& ranking = entry->ranking;
    columns.add({entry->workload, ranking.winner.candidate.impl,
                 format_seconds(ranking.baseline.seconds.estimate),
                 format_seconds(ranking.winner.seconds.estimate), fmt::format("{:.2f}x", speed_up(ranking)),
                 ranking.winner.candidate.knobs.text()});
    if (const auto& own = ranking.own) {
      columns.add({"  without externs", own->candidate.impl, "", format_seconds(own->seconds.estimate), "",
                   own->candidate.knobs.text()});
    }
  }
  columns.print();
}

int show_table(const Registry& registry, const ShowFlags& given) {
  const Table table = given.table.read(registry.ops());
  const std::vector<const TableEntry*> entries = table.entries();
  if (given.json) {
    fmt::print("{}", table_text(table));
    return exit_fine;
  }
  if (entries.empty()) fmt::print("{} has no entries\n", given.table.path().string());
  for (auto first = entries.begin(), end = first; first != entries.end(); first = end) {
    while (end != entries.end() && (*end)->conditions == (*first)->conditions) ++end;
    if (first != entries.begin()) fmt::print("\n");
    print_entries({first, end});
  }
  return exit_fine;
}

}  // namespace

void add_table(Flags& parent, const Registry& registry) {
  Flags& flags =
      parent.verb("table", "Work on schedule tables").verb("show", "Print a table's entries, by device");
  const auto given = std::make_shared<ShowFlags>();
  flags.text("FILE", "", given->table.named, "The same as --table");
  given->table.declare(flags);
  flags.flag("--json", given->json, "Print JSON");
  flags.on_run([given, &registry] { return show_table(registry, *given); });
}

}  // namespace temper::cli
