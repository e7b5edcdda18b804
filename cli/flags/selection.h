// The flags that several commands share: which workloads, for which target, among which implementations, and
// with which table. Each fills in one of the library's option structs.
#pragma once

#include "bench/selector.h"
#include "cli/flags/flags.h"
#include "tuner/shards/options.h"

namespace temper::cli {

using importer::Sources;
using tuner::Scope;

void declare_dims(Flags& flags, Names& dims);
void declare_sources(Flags& flags, Sources& sources);
void declare_workload(Flags& flags, Names& words);
void declare_target(Flags& flags, tuner::TargetOptions& target);
void declare_scope(Flags& flags, tuner::ScopeOptions& scope, bool& json);
void declare_selector(Flags& flags, bench::SelectorOptions& selector);
void declare_executor(Flags& flags, std::string& executor, std::string_view needed);
void declare_seed(Flags& flags, int64_t& seed);
void declare_shards(Flags& flags, tuner::ShardOptions& shards);

// With `is_argument`, the table may also be named without --table.
void declare_table(Flags& flags, tuner::TableOption& table, bool is_argument = false);

// Gives --plugin to every command that `flags` has so far, and loads what it names before one runs.
void declare_plugins(Flags& flags, Registry& registry);

}  // namespace temper::cli
