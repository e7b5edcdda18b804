// A kernel file as the SOURCE of `tune` or `verify`.
#pragma once

#include "cli/sources.h"
#include "tuner/problems/kernel/kernel_problem.h"

namespace temper::cli {

// Null if no source is one. Rejects it beside other sources, or with flags that choose among implementations.
// It gives the flags the target of the file's language, unless they have one.
std::shared_ptr<const tuner::t1::KernelFile> kernel_file_among(const Sources& sources, ScopeFlags& flags);

}  // namespace temper::cli
