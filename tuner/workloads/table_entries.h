// Between the table and the scheduler: an entry becomes the incumbent of its workload's task, and the task's
// result updates the entry.
#pragma once

#include "tuner/scope.h"
#include "tuner/tasks/task.h"

namespace temper::tuner {

Task make_task(const Scope& scope, const SuiteItem& item, const Table& table, bool fresh);

// An entry that is current and has not been beaten keeps its line, times and all. However a filter narrowed
// the run, no winner is written that has not beaten what runs with no table and no filter.
void apply_results(Table& table, const Scope& scope, const Suite& suite, std::span<const Task> tasks,
                   std::span<const TaskResult> results, const ProgressCallback& progress);

}  // namespace temper::tuner
