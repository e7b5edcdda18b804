// The verbs under `table`.
#pragma once

#include "cli/flags/selection.h"
#include "schedules/ops/suite.h"

namespace temper::cli {

void add_table_show(Flags& parent, const Registry& registry);
void add_table_diff(Flags& parent, const Registry& registry);
void add_table_merge(Flags& parent, const Registry& registry);
void add_table_refresh(Flags& parent, const Registry& registry);

// For `table show --coverage`.
void print_coverage(const Scope& scope, const Table& table, const Suite& suite, bool json);

// "Some CPU (avx2), 2 threads, warm cache"
std::string conditions_heading(const Conditions& conditions);

}  // namespace temper::cli
