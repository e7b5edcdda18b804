// What --base and --new name, and what a paired check runs for them.
#pragma once

#include "bench/gate/live/paired.h"
#include "cli/flags/selection.h"
#include "cli/print/progress.h"

namespace temper::cli {

enum class SideKind : uint8_t { program, table, results, plugin };

// By the files' contents. Rejects two kinds.
SideKind kind_of_sides(const gate::Both<std::string>& sides);

// The flags that were given, to be passed on to a temper binary. Another build has its own defaults.
Names flags_for_worker(const Registry& registry, const ScopeFlags& scope, const tuner::TableOption& table);

// The sources or, with none, the gate's own suite.
Suite check_suite(const Scope& scope, const Sources& sources);

gate::Subject subject_of(const SuiteItem& item);

// Of the sources or, with none, of the tables' entries for this device. Rejects a table that can't be read.
std::vector<gate::Subject> subjects_of(const Scope& scope, const Sources& sources,
                                       std::span<const std::string> tables);

}  // namespace temper::cli
