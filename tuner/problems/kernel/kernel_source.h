// Finds a kernel file among the sources that were given to `tune` or `verify`.
#pragma once

#include "tuner/problems/kernel/kernel_problem.h"
#include "tuner/scope.h"

namespace temper::tuner {

// Null if no source is one. Rejects it beside other sources, or with options that choose among
// implementations. It gives `scope` the target of the file's language, unless it has one.
std::shared_ptr<const t1::KernelFile> kernel_file_among(const importer::Sources& sources, ScopeOptions& scope,
                                                        const ProgressCallback& progress);

}  // namespace temper::tuner
