#include "bench/inspect/coverage.h"

#include "measure/sampling/statistics.h"
#include "tuner/problems/op_problem.h"

namespace temper::bench {
namespace {

double guessed_seconds(const tuner::Scope& scope, const Workload& workload) {
  return tuner::OpProblem(scope.registry, workload, scope.target, scope.filter).guess().call_seconds;
}

// How much longer than guessed the table's workloads take on this device.
double calibration(const tuner::Scope& scope, const Table& table) {
  std::vector<double> factors;
  for (const TableEntry* entry : table.entries()) {
    if (entry->parsed && entry->conditions.device == scope.conditions.device &&
        entry->conditions.threads == scope.conditions.threads)
      factors.push_back(entry->ranking.baseline.seconds.estimate / guessed_seconds(scope, *entry->parsed));
  }
  return factors.empty() ? 1 : measure::median(factors);
}

// An entry's time is scaled to the workload's cost, and without one the guess is calibrated.
Covered cover(const tuner::Scope& scope, const Table& table, const SuiteItem& item, double calibrated) {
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

std::vector<Covered> coverage(const tuner::Scope& scope, const Table& table, const Suite& suite) {
  const double calibrated = calibration(scope, table);
  std::vector<Covered> rows;
  rows.reserve(suite.size());
  for (const SuiteItem& item : suite) rows.push_back(cover(scope.with(item.cache), table, item, calibrated));
  return rows;
}

}  // namespace temper::bench
