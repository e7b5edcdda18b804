#pragma once

#include "cli/flags/flags.h"
#include "schedules/dispatch/registry.h"

namespace temper::cli {

constexpr int exit_fine = 0;
constexpr int exit_failed = 1;
constexpr int exit_bad_input = 2;
constexpr int exit_inconclusive = 3;
constexpr int exit_by_signal = 128;  // Plus the signal's number, as shells have it.

void add_list(Flags& parent, const Registry& registry);
void add_explain(Flags& parent, const Registry& registry);
void add_run(Flags& parent, const Registry& registry);
void add_verify(Flags& parent, const Registry& registry);
void add_tune(Flags& parent, const Registry& registry);
void add_check(Flags& parent, const Registry& registry);
void add_bench(Flags& parent, const Registry& registry);
void add_export(Flags& parent, const Registry& registry);
void add_import(Flags& parent, const Registry& registry);
void add_replay(Flags& parent, const Registry& registry);
void add_report(Flags& parent, const Registry& registry);
void add_table(Flags& parent, const Registry& registry);

}  // namespace temper::cli
