// What a table's entry gives the tuning of its workload, and what the result does to the entry.
#pragma once

#include "cli/tune_report.h"

namespace temper::cli {

tuner::Task make_task(const Scope& scope, const SuiteItem& item, const Table& table, bool fresh);

// An entry that is current and has not been beaten keeps its line, times and all. However the flags narrowed
// the run, no winner is written that has not beaten what runs with no table and no flags.
void apply_results(Table& table, const TunePart& part);

}  // namespace temper::cli
