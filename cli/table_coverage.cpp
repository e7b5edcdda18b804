#include <nlohmann/json.hpp>

#include "cli/print/output.h"
#include "cli/table_verbs.h"
#include "measure/sampling/statistics.h"
#include "tuner/problems/op_problem.h"

namespace temper::cli {
namespace {

struct Covered {
  std::string source;
  double seconds;  // Of all its calls.
  bool is_stale = false;
  std::string passed_over;
};

double guessed_seconds(const Scope& scope, const Workload& workload) {
  return tuner::OpProblem(scope.registry, workload, scope.target, scope.filter).guess().call_seconds;
}

// How much longer than guessed the table's workloads take on this device.
double calibration(const Scope& scope, const Table& table) {
  std::vector<double> factors;
  for (const TableEntry* entry : table.entries()) {
    if (entry->parsed && entry->conditions.device == scope.conditions.device &&
        entry->conditions.threads == scope.conditions.threads)
      factors.push_back(entry->ranking.baseline.seconds.estimate / guessed_seconds(scope, *entry->parsed));
  }
  return factors.empty() ? 1 : measure::median(factors);
}

// Nothing is timed. An entry's time is scaled to the workload's cost, and without one the guess is
// calibrated.
Covered cover(const Scope& scope, const Table& table, const SuiteItem& item, double calibrated) {
  const Selection selection = scope.select(item.workload, table);
  const TableEntry* entry = selection.entry;
  const double factor = entry != nullptr
                            ? selection.timed().seconds.estimate / guessed_seconds(scope, *entry->parsed)
                            : calibrated;
  // Another model's entry is borrowed too, as --strict has it.
  return {std::string(selection.is_from_another_model ? "nearest" : selection.source()),
          static_cast<double>(item.count) * factor * guessed_seconds(scope, item.workload),
          entry != nullptr && !scope.staleness(*entry).reasons.empty(),
          selection.is_miss() ? join(selection.passed_over, "; ") : ""};
}

}  // namespace

void print_coverage(const Scope& scope, const Table& table, const Suite& suite, bool json) {
  const double calibrated = calibration(scope, table);
  std::vector<Covered> rows;
  double total = 0;
  for (const SuiteItem& item : suite)
    total += rows.emplace_back(cover(scope.with(item.cache), table, item, calibrated)).seconds;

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
  fmt::print("{}", columns.text());
  fmt::print(
      "\n{:.1f}% of the time is covered by entries of its own, {:.1f}% by near shapes or other models, and "
      "{:.1f}% is left "
      "to plevel\n",
      100 * shares["table"], 100 * shares["nearest"], 100 * shares["plevel"]);
}

}  // namespace temper::cli
