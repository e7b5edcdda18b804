// Tells what kind of thing the two sides of a check are, and lists the workloads to compare them on when they
// bring no benchmarks of their own.
#pragma once

#include "bench/gate/live/paired.h"
#include "tuner/scope.h"

namespace temper::gate {

enum class SideKind : uint8_t { program, table, results, plugin };

// By the files' contents. Rejects two kinds.
SideKind kind_of_sides(const Both<std::string>& sides);

// One for each workload of the sources. With no sources, they are those of the tables' entries for this
// device, or else the `gate` suite. Rejects a table that can't be read.
std::vector<Subject> subjects_of(const tuner::Scope& scope, const importer::Sources& sources,
                                 std::span<const std::string> tables, const ProgressCallback& progress);

// One for each workload and each implementation of a plugin that applies to it in either build, and that
// `names` leaves in. Its request names that implementation, so that no other is timed in its place. Each
// build has a registry of its own, since their implementations have the same names. Rejects if there are
// none.
std::vector<Subject> plugin_subjects(const Both<Registry>& plugins, const Filter& names,
                                     const tuner::Scope& scope, const importer::Sources& sources,
                                     const ProgressCallback& progress);

}  // namespace temper::gate
