// Suites with their notation, and schedule tables.
#include "fuzz/targets.h"
#include "schedules/builtin.h"
#include "schedules/dispatch/select.h"
#include "schedules/dispatch/table/table_file.h"
#include "schedules/network/network.h"
#include "schedules/ops/expansion.h"
#include "schedules/ops/notation.h"
#include "schedules/ops/suite.h"

namespace temper::fuzz {
namespace {

// A line may stand for 100,000 workloads, which would take the time of as many other inputs.
bool expands_far(std::string_view line) {
  constexpr int64_t far = 32;
  try {
    const Expansion expansion(line.substr(0, line.find('#')), max_suite_workloads);
    return expansion.size() > far && !expansion.at(expansion.size() - 1).empty();
  } catch (const InputError&) {
    return false;
  }
}

void check_workload(const Workload& workload) {
  for (const auto spell : {&Workload::text, &Workload::key}) {
    const std::string text = (workload.*spell)();
    const Workload again = read_back(text, [&] { return parse_workload(schemas(), text); });
    ensure_same(text, (again.*spell)());
    ensure_same(workload.output().text(), again.output().text());
  }
  const Cost cost = workload.cost();
  ensure(cost.flops >= 0 && cost.bytes >= 0, "a cost is not negative");
  network_of({&workload, 1}, {});
}

// It has a knob of each kind, and no kernel.
Strategy strategy_for_tables() {
  Strategy strategy;
  strategy.add({.name = "x86.packed",
                .space =
                    [](const Workload&, const Target&) {
                      return Space{{{threads_knob, {1, 2, 4}},
                                    {"tasks", {1, 4}, "", true},
                                    {"order", {"mn", "nm"}},
                                    {"bypass", {false, true}}}};
                    },
                .default_knobs =
                    [](const Workload&, const Target&) {
                      return Knobs{{threads_knob, 2}, {"tasks", 4}, {"order", "mn"}, {"bypass", false}};
                    }});
  return strategy;
}

const Registry& registry_for_tables() {
  static Registry registry;
  if (static bool is_filled = false; !std::exchange(is_filled, true)) {
    add_builtin_ops(registry.ops());
    for (const std::string& op : registry.ops().names())
      registry.strategy(registry.ops().find(op)->family).set_default(strategy_for_tables(), Replace::yes);
  }
  return registry;
}

// By its own workload, and by one that the seeds have neighbours of.
void look_up(const Table& table, const TableEntry& entry) {
  static const Target target = parse_target("generic", 2);
  static const Workload untuned = parse_workload(schemas(), "dense 24x64 64x64");
  ensure(table.matches(entry.conditions, entry.workload).at(0) == &entry, "an entry is its own best match");
  table.offer_neighbours(entry.conditions, entry.workload, [&](const TableEntry& near) {
    ensure(near.workload != entry.workload, "an entry is not its own neighbour");
    return false;
  });
  Conditions here = entry.conditions;
  here.threads = target.threads;
  for (const Workload* workload : {entry.parsed.get(), &untuned}) {
    if (workload == nullptr) continue;
    const Candidate chosen = select(registry_for_tables(), *workload, target, {}, table, here).chosen;
    const Space space = strategy_for_tables().members().front().implementation->space(*workload, target);
    ensure(!space.violation(chosen.knobs), "select gives a valid point");
  }
}

void check_reads_back(const Table& table) {
  const std::string text = table_text(table);
  const Path path = scratch_file("written.json", text);
  ensure_same(text, table_text(read_back(text, [&] { return read_table(path, schemas()); })));
}

}  // namespace

void fuzz_workloads(std::string_view bytes) {
  for (const TextLine& line : filled_lines(bytes)) {
    if (expands_far(line.text)) return;
  }
  const SuiteText text{"given.suite", std::string(bytes)};
  for (const SuiteItem& item : merge_duplicates(parse_suite(schemas(), {&text, 1})))
    check_workload(item.workload);
}

void fuzz_tables(std::string_view bytes) {
  const Table table = read_table(scratch_file("given.json", bytes), schemas());
  Table retuned;
  for (const TableEntry* entry : table.entries()) {
    look_up(table, *entry);
    TableEntry fresh = *entry;
    fresh.stored.clear();
    retuned.put(std::move(fresh));
  }
  check_reads_back(table);
  check_reads_back(retuned);
}

}  // namespace temper::fuzz
