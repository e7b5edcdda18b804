// The commands of the `temper` program. Each has a file in this folder, which declares its flags, makes one
// library call with them, and prints the result.
#pragma once

#include "cli/flags/selection.h"
#include "cli/interrupts.h"
#include "cli/print/output.h"
#include "cli/print/progress.h"

namespace temper::cli {

constexpr int exit_fine = 0;
constexpr int exit_failed = 1;
constexpr int exit_bad_input = 2;
constexpr int exit_inconclusive = 3;
constexpr int exit_by_signal = 128;  // Plus the signal's number, as shells have it.

// What a command's flags are declared on, and the variables that they fill in.
template <class Request>
struct Command {
  Flags& flags;
  Request& request;
  bool& json;
};

// `run(request, json)` is called if the user chooses this command, and gives the exit status.
template <class Request, class Run>
Command<Request> add_command(Flags& parent, const char* name, const char* summary, Request defaults,
                             Run run) {
  Flags& flags = parent.command(name, summary);
  const auto given = std::make_shared<std::pair<Request, bool>>(std::move(defaults), false);
  flags.on_run([given, run] { return run(given->first, given->second); });
  return {flags, given->first, given->second};
}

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
void add_table_show(Flags& parent, const Registry& registry);
void add_table_diff(Flags& parent, const Registry& registry);
void add_table_merge(Flags& parent, const Registry& registry);
void add_table_refresh(Flags& parent, const Registry& registry);

}  // namespace temper::cli
