#include "cli/command_line.h"

#include "bench/gate/live/workload_worker.h"
#include "cli/commands/commands.h"
#include "core/system/file_uses.h"
#include "core/system/process.h"
#include "tuner/worker.h"

namespace temper::cli {
namespace {

int dispatch(Registry& registry, int argc, char** argv) {
  if (tuner::serve_if_worker(registry, argc, argv) || gate::serve_if_worker(registry, argc, argv))
    return exit_fine;

  start_noting_files();
  note_input(this_binary);
  Flags flags("temper", "Finds the fastest correct kernel for each tensor operation on this machine.",
              TEMPER_VERSION);
  for (const auto add : {add_list, add_explain, add_run, add_verify, add_tune, add_bench, add_check})
    add(flags, registry);
  Flags& table = flags.command("table", "Work on schedule tables");
  for (const auto add : {add_table_show, add_table_diff, add_table_merge, add_table_refresh})
    add(table, registry);
  declare_plugins(flags, registry);
  for (const auto add : {add_import, add_export, add_report, add_replay}) add(flags, registry);
  return flags.parse_and_run({argv, static_cast<size_t>(argc)});
}

int report(const std::exception& error, int status) {
  (void)std::fprintf(stderr, "temper: %s\n", error.what());
  return status;
}

}  // namespace

int run_command_line(Registry& registry, int argc, char** argv) {
  try {
    const int status = dispatch(registry, argc, argv);
    if (std::fflush(stdout) != 0) fail("can't write the results: {}", system_error_text());
    return status;
  } catch (const InputError& error) {
    return report(error, exit_bad_input);
  } catch (const std::bad_alloc&) {
    return report(RunError("out of memory"), exit_failed);
  } catch (const std::exception& error) {
    return report(error, exit_failed);
  }
}

}  // namespace temper::cli
