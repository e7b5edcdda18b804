#include "cli/command_line.h"

#include "bench/gate/worker/serve.h"
#include "cli/check_worker.h"
#include "cli/print/output.h"
#include "cli/plugins.h"
#include "cli/commands/commands.h"
#include "core/system/file_uses.h"
#include "core/system/process.h"
#include "measure/workers/protocol.h"
#include "measure/workers/worker.h"
#include "schedules/ops/notation.h"
#include "tuner/problems/kernel/kernel_problem.h"
#include "tuner/problems/op_problem.h"

namespace temper::cli {
namespace {

int work(Registry& registry, std::string_view parent) {
  const Filter no_filter;
  const auto load = [&](std::span<const Plugin> plugins) { load_same_plugins(registry, plugins); };
  measure::serve_as_worker(
      to_integer(parent).value_or(0), load,
      [&](const std::string& recipe, const Target& target) -> std::unique_ptr<measure::Problem> {
        if (auto kernel = tuner::t1::KernelProblem::from_recipe(recipe, target)) return kernel;
        return std::make_unique<tuner::OpProblem>(registry, parse_workload(registry.ops(), recipe), target,
                                                  no_filter);
      });
  return exit_fine;
}

int dispatch(Registry& registry, std::span<char*> arguments) {
  if (arguments.size() == 3 && std::string_view(arguments[1]) == measure::worker_verb)
    return work(registry, arguments[2]);
  if (gate::is_started_as_worker(static_cast<int>(arguments.size()), arguments.data())) {
    serve_check(registry);
    return exit_fine;
  }

  start_noting_files();
  note_input(this_binary);
  Flags flags("temper", "Finds the fastest correct kernel for each tensor operation on this machine.",
              TEMPER_VERSION);
  for (const auto add :
       {add_list, add_explain, add_run, add_verify, add_tune, add_bench, add_check, add_table})
    add(flags, registry);
  declare_plugins(flags, registry);
  for (const auto add : {add_import, add_export, add_report, add_replay}) add(flags, registry);
  return flags.parse_and_run(arguments);
}

int report(const std::exception& error, int status) {
  (void)std::fprintf(stderr, "temper: %s\n", error.what());
  return status;
}

}  // namespace

int run_command_line(Registry& registry, int argc, char** argv) {
  try {
    const int status = dispatch(registry, {argv, static_cast<size_t>(argc)});
    flush_results();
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
