// Tells what kind of thing the two sides of a check are, and lists the workloads to compare them on when they
// bring no benchmarks of their own.
#pragma once

#include "bench/gate/live/paired.h"
#include "tuner/scope.h"

namespace temper::gate {

enum class SideKind : uint8_t { program, table, results, plugin };

// By the files' contents. Rejects two kinds.
SideKind kind_of_sides(const Both<std::string>& sides);

// The sources or, with none, the gate's own suite.
Suite check_suite(const tuner::Scope& scope, const importer::Sources& sources,
                  const ProgressCallback& progress);

Subject subject_of(const SuiteItem& item);

// Of the sources or, with none, of the tables' entries for this device. Rejects a table that can't be read.
std::vector<Subject> subjects_of(const tuner::Scope& scope, const importer::Sources& sources,
                                 std::span<const std::string> tables, const ProgressCallback& progress);

}  // namespace temper::gate
