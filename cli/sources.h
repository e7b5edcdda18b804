// A SOURCE is a built-in suite's name, a file (a suite, or anything that can be imported), or one quoted
// workload.
#pragma once

#include "cli/selection_flags.h"
#include "schedules/ops/suite.h"

namespace temper::cli {

struct Sources {
  Names names;
  Names dims;  // For the models among them, as typed.

  bool empty() const { return names.empty() && dims.empty(); }
};

void declare_dims(Flags& flags, Names& dims);
void declare_sources(Flags& flags, Sources& sources);

Suite read_sources(const OpTable& ops, const Sources& sources);

// Why the filter leaves no implementation for it, if it doesn't.
std::optional<std::string> why_left_out(const Scope& scope, const Workload& workload);

// Sets the cache modes. Workloads that the filter leaves no implementation for are dropped with a note,
// unless that is all of them and they are not only a part of the sources.
Suite fit_to_scope(const Scope& scope, Suite suite, bool is_partial = false);

// Both of those.
Suite load_sources(const Scope& scope, const Sources& sources);

void declare_workload(Flags& flags, Names& words);

// The words need not have been quoted together.
SuiteItem load_workload(const OpTable& ops, const Names& words);

}  // namespace temper::cli
