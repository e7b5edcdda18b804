// `temper table diff`: the winners and times that differ between two tables.

#include "cli/commands/commands.h"
#include "schedules/dispatch/table/table_changes.h"
#include "schedules/dispatch/table/table_file.h"

namespace temper::cli {
namespace {

struct DiffFlags {
  const Registry& registry;
  Names files;
};

std::string kind_of(const Change& change) {
  if (change.before == nullptr || change.after == nullptr)
    return change.before == nullptr ? "added" : "removed";
  return has_same_winners(change.before->ranking, change.after->ranking) ? "remeasured" : "changed";
}

// Of one implementation, only the knobs that differ.
std::string difference(const Candidate& before, const Candidate& after) {
  Names knobs;
  for (const auto& [name, value] : after.knobs) {
    if (before.knobs.has(name) && before.knobs.at(name) != value)
      knobs.push_back(fmt::format("{}={} -> {}", name, value_text(before.knobs.at(name)), value_text(value)));
  }
  if (before.impl == after.impl && !knobs.empty()) return after.impl + " " + join(knobs);
  const auto text = [](const Candidate& candidate) {
    return candidate.impl.empty() ? "none" : candidate.text();
  };
  return text(before) + " -> " + text(after);
}

std::string details_of(const Change& change) {
  if (change.before == nullptr || change.after == nullptr)
    return change.either().ranking.winner.candidate.text();
  const Ranking& before = change.before->ranking;
  const Ranking& after = change.after->ranking;
  Names details{before.winner.candidate == after.winner.candidate
                    ? after.winner.candidate.impl
                    : difference(before.winner.candidate, after.winner.candidate)};
  if (const Candidate was = before.own.value_or(Timed()).candidate,
      is = after.own.value_or(Timed()).candidate;
      was != is)
    details.push_back("without externs: " + difference(was, is));
  if (before.winner.candidate.impl == after.winner.candidate.impl &&
      before.winner.version != after.winner.version)
    details.push_back(fmt::format("version {} -> {}", before.winner.version, after.winner.version));
  for (const auto field : {&TableEntry::toolchain, &TableEntry::library}) {
    const std::string& was = change.before->*field;
    const std::string& is = change.after->*field;
    if (was != is && !was.empty() && !is.empty()) details.push_back(fmt::format("{} -> {}", was, is));
  }
  return join(details, "; ");
}

Names row_of(const Change& change) {
  const auto seconds = [](const TableEntry* entry) { return entry->ranking.winner.seconds.estimate; };
  const auto time = [&](const TableEntry* entry) {
    return entry != nullptr ? format_seconds(seconds(entry)) : "-";
  };
  const bool has_both = change.before != nullptr && change.after != nullptr;
  return {kind_of(change),
          change.either().workload,
          time(change.before),
          time(change.after),
          has_both ? fmt::format("{:+.1f}%", 100 * (seconds(change.after) / seconds(change.before) - 1)) : "",
          details_of(change)};
}

void print_changes(const std::vector<Change>& changes) {
  for (size_t first = 0, end = 0; first < changes.size(); first = end) {
    const Conditions& conditions = changes[first].either().conditions;
    Columns columns("llrrrl", "  ");
    columns.add({"", "workload", "old", "new", "time", "winner"});
    for (; end < changes.size() && changes[end].either().conditions == conditions; ++end)
      columns.add(row_of(changes[end]));
    fmt::print("{}{}\n", first == 0 ? "" : "\n", conditions.text());
    print(columns);
  }
  if (changes.empty()) fmt::print("no differences\n");
}

int diff_tables(const DiffFlags& request, bool json) {
  if (request.files.size() != 2)
    reject("table diff takes two tables, OLD and NEW, but was given {}", request.files.size());
  const Table before = read_table(request.files[0], request.registry.ops());
  const Table after = read_table(request.files[1], request.registry.ops());
  const std::vector<Change> changes = compare_tables(before, after);
  if (!json) {
    print_changes(changes);
    return exit_fine;
  }
  const auto whole = [](const TableEntry* entry) {
    return entry != nullptr ? parse_json(entry_line(*entry)) : Json();
  };
  Json rows = Json::array();
  for (const Change& change : changes) {
    rows.push_back({{"change", kind_of(change)},
                    {"workload", change.either().workload},
                    {"old", whole(change.before)},
                    {"new", whole(change.after)}});
  }
  print_json({{"changes", rows}});
  return exit_fine;
}

}  // namespace

void add_table_diff(Flags& parent, const Registry& registry) {
  auto [flags, request, json] =
      add_command(parent, "diff", "Show the winners and times that differ between two tables",
                  DiffFlags{registry}, diff_tables);
  flags.texts("FILE", "", request.files, "The old table, and then the new");
  flags.flag("--json", json, "Print JSON");
}

}  // namespace temper::cli
