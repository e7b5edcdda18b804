#include "tuner/worker.h"

#include "measure/workers/protocol.h"
#include "measure/workers/worker.h"
#include "schedules/ops/notation.h"
#include "tuner/plugins.h"
#include "tuner/problems/kernel/kernel_problem.h"
#include "tuner/problems/op_problem.h"

namespace temper::tuner {
namespace {

void load_same_plugins(Registry& registry, std::span<const Plugin> plugins) {
  for (const Plugin& plugin : plugins) {
    load_plugin(registry, plugin.path);
    if (!registry.has_plugin(plugin.build)) fail("plugin {} has changed since this run began", plugin.path);
  }
}

// The inverse of Problem::recipe. A new kind of problem adds a line here.
std::unique_ptr<measure::Problem> problem_from_recipe(const Registry& registry, const std::string& recipe,
                                                      const Target& target) {
  if (auto kernel = t1::KernelProblem::from_recipe(recipe, target)) return kernel;
  static const Filter no_filter;
  return std::make_unique<OpProblem>(registry, parse_workload(registry.ops(), recipe), target, no_filter);
}

}  // namespace

bool serve_if_worker(Registry& registry, int argc, char** argv) {
  if (argc != 3 || std::string_view(argv[1]) != measure::worker_command) return false;
  measure::serve_as_worker(
      to_integer(argv[2]).value_or(0),
      [&](std::span<const Plugin> plugins) { load_same_plugins(registry, plugins); },
      [&](const std::string& recipe, const Target& target) {
        return problem_from_recipe(registry, recipe, target);
      });
  return true;
}

}  // namespace temper::tuner
