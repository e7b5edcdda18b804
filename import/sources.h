// Turns what a user names on a command line into a suite. A source is a built-in suite's name, a file (a
// suite, or anything that can be imported), or one quoted workload.
#pragma once

#include "core/progress.h"
#include "core/system/file.h"
#include "device/target.h"
#include "schedules/ops/suite.h"

namespace temper::importer {

struct Sources {
  Names names;
  Names dims;                // Sizes for the models among them, such as "batch=1,8".
  bool picks_sizes = false;  // A long range in `dims` stands only for the sizes that are worth tuning.

  bool empty() const { return names.empty() && dims.empty(); }
};

// A model gives the workloads that it calls on that device. Reports what each imported file held.
Suite read_sources(const OpTable& ops, const Sources& sources, DeviceKind device,
                   const ProgressCallback& progress);

// Exactly one workload. Its words need not have been quoted together.
SuiteItem read_workload(const OpTable& ops, const Names& words);

// Whether it looks like the T1 description of a user's own kernel, which holds no workloads.
bool is_kernel_file(const Path& path);

}  // namespace temper::importer
