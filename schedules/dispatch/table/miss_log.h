// The workloads that a table had no entry for, as a suite that `tune` can take.
#pragma once

#include "core/system/file.h"
#include "schedules/ops/suite.h"

namespace temper::inline schedules {

// Adds to the counts of the lines that are there, and appends the rest. Other lines stay as they are, and
// several processes may log to one file. Rejects a file that is not a suite.
void log_misses(const Path& path, const OpTable& ops, const Suite& misses);

}  // namespace temper::inline schedules
