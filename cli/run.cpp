#include <nlohmann/json.hpp>

#include "cli/chooser.h"
#include "cli/output.h"
#include "cli/sources.h"
#include "cli/verbs.h"
#include "core/npy.h"
#include "schedules/dispatch/prepare.h"
#include "schedules/ops/oracle.h"
#include "tuner/measure/build_pool.h"
#include "tuner/measure/op_problem.h"

namespace temper::cli {
namespace {

struct RunFlags {
  Names workload;
  Names inputs;
  std::string output;
  ScopeFlags scope;
  ChooserFlags chooser;
};

void check_files(const Workload& workload, const RunFlags& given) {
  Names shapes;
  for (const TensorType& type : workload.inputs()) shapes.push_back(type.text());
  if (given.inputs.size() != shapes.size()) {
    reject("{} takes {} ({}), but --input names {}", workload.text(), counted(std::ssize(shapes), "input"),
           join(shapes), counted(std::ssize(given.inputs), "file"));
  }
  if (given.output.empty()) reject("give --output, the .npy file to write");
  check_writable(given.output);
}

// So that a compiler which crashes is reported, and does not take this process with it.
void compile_in_worker(const Scope& scope, const Workload& workload, const Candidate& candidate) {
  const OpProblem problem(scope.registry, workload, scope.target, scope.filter);
  const Outcome outcome = BuildPool(scope.target, scope.registry.plugins()).build(problem, candidate).outcome;
  if (!outcome.ok()) fail("{}: {}", candidate.text(), outcome.text());
}

int run(const Registry& registry, const RunFlags& given) {
  const Scope given_scope = given.scope.resolve(registry);
  const SuiteItem item = load_workload(registry.ops(), given.workload);
  const Workload& workload = item.workload;
  const Scope scope = given_scope.with(item.cache);
  check_files(workload, given);
  const std::unique_ptr<Device> device = open_device(scope.target);
  Chooser chooser(registry, given.chooser);
  const Selection selection = chooser.choose(scope, item);
  chooser.account_for_misses();
  if (const double bytes = workload.cost().bytes; bytes > device->free_bytes()) {
    fail("{} does not fit in memory: it needs {}, and {} is free", workload.text(), format_bytes(bytes),
         format_bytes(device->free_bytes()));
  }

  std::vector<std::unique_ptr<Buffer>> buffers;
  std::vector<const void*> inputs;
  std::vector<reference::Input> values;
  for (const TensorType& type : workload.inputs()) {
    Buffer& buffer = *buffers.emplace_back(device->allocate(type.bytes(), Placement::aligned));
    read_npy(given.inputs[inputs.size()], type, buffer.host());
    buffer.upload();
    inputs.push_back(buffer.address());
    values.push_back({buffer.host(), type.dtype});
  }
  for (InputData unused = values; const Stage& stage : workload.stages) {
    const std::vector<reference::Input> own = take_inputs(stage, unused);
    if (stage.op->check_values) rejecting_at(stage.op->name, [&] { stage.op->check_values(stage, own); });
  }
  if (scope.target.gpu) compile_in_worker(scope, workload, selection.chosen);
  Constants constants(inputs);
  const Plan plan = prepare(registry, workload, scope.target, selection.chosen, constants);
  const auto workspace = device->allocate(plan.workspace_bytes, Placement::aligned);
  const auto output = device->allocate(workload.output().bytes(), Placement::aligned);
  void* const address = output->address();
  device->run_once([&](Stream stream) { plan.call({inputs, {&address, 1}, workspace->address(), stream}); });
  output->download();
  write_npy(given.output, workload.output(), output->host());

  if (given.scope.json) {
    print_json({{"workload", workload.text()},
                {"source", selection.source()},
                {"chosen", selection.chosen},
                {"output", given.output},
                {"shape", workload.output().shape}});
  } else {
    fmt::print(stderr, "wrote {} ({}) with {} ({})\n", given.output, workload.output().text(),
               selection.chosen.text(), selection.source());
  }
  return exit_fine;
}

}  // namespace

void add_run(Flags& parent, const Registry& registry) {
  Flags& flags = parent.verb("run", "Run a workload once, on .npy files");
  const auto given = std::make_shared<RunFlags>();
  declare_workload(flags, given->workload);
  flags.texts("--input", "FILE", given->inputs, "A .npy file for each input, in order");
  flags.text("--output", "FILE", given->output, "The .npy file to write");
  given->chooser.declare(flags);
  given->scope.declare(flags);
  flags.on_run([given, &registry] { return run(registry, *given); });
}

}  // namespace temper::cli
