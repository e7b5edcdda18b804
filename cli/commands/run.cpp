#include <algorithm>
#include <nlohmann/json.hpp>

#include "cli/commands/commands.h"
#include "cli/flags/selection.h"
#include "cli/model_inputs.h"
#include "cli/networks.h"
#include "cli/print/output.h"
#include "cli/print/progress.h"
#include "core/system/file_uses.h"
#include "core/tensor/npy.h"
#include "device/device_memory.h"
#include "graph/executors/executors.h"
#include "measure/workers/build_pool.h"
#include "tuner/problems/op_problem.h"

namespace temper::cli {
namespace {

struct RunFlags {
  Names workload;
  Names inputs;
  Names outputs;
  Names dims;
  std::string executor;
  ScopeFlags scope;
  ChooserFlags chooser;
};

struct RunFiles {
  std::vector<Path> inputs;
  std::vector<Path> outputs;  // Empty for those that are not wanted.
};

RunFiles files_of(const Names& inputs, const Names& outputs, const RunFlags& given) {
  RunFiles files{files_for("--input", inputs, given.inputs), files_for("--output", outputs, given.outputs)};
  if (const auto missing = std::ranges::find(files.inputs, Path()); missing != files.inputs.end()) {
    reject("--input gives no file for {}; the inputs are {}", quote(inputs[missing - files.inputs.begin()]),
           printable(join(inputs)));
  }
  if (given.outputs.empty()) reject("give --output, the .npy file to write");
  for (const Path& input : files.inputs) note_input(input);
  for (const Path& output : files.outputs) {
    if (!output.empty()) claim_output("--output", output);
  }
  return files;
}

void run_on_files(const Executable& executable, const Device& device, const RunFiles& files) {
  const CallMemory memory(executable, 0, device, [&](size_t input, const TensorType& type, std::byte* to) {
    read_npy(files.inputs[input], type, to);
    // A GPU can't check the values itself.
    for (const NetworkNode& node : executable.network().variants.front().nodes) {
      if (node.inputs.size() < 2 || node.inputs[1] != Slot{Slot::Kind::input, input}) continue;
      check_values(node, std::vector<const void*>(node.inputs.size(), to));
    }
  });
  run_on(executable.target(), [&](Stream stream) { executable.run(0, memory.call(stream)); });
  for (size_t i = 0; i < files.outputs.size(); ++i) {
    if (!files.outputs[i].empty())
      write_npy(files.outputs[i], executable.network().variants.front().outputs[i], memory.output(i).data());
  }
}

// So that a compiler which crashes is reported, and does not take this process with it.
void compile_in_worker(const Scope& scope, const Workload& workload, const Candidate& candidate) {
  const tuner::OpProblem problem(scope.registry, workload, scope.target, scope.filter);
  const measure::Outcome outcome =
      measure::BuildPool(scope.target, scope.registry.plugins()).build(problem, candidate).outcome;
  if (!outcome.ok()) fail("{}: {}", candidate.text(), outcome.text());
}

Network network_with_weights(const Workload& workload, std::vector<Path>& files) {
  std::vector<NetworkConstant> weights;
  for (const size_t input : constant_inputs(workload)) {
    const auto load = [file = std::exchange(files[input], {}), type = workload.inputs()[input]](
                          const Target& target, std::byte* to) {
      fill_on(target, to, type.bytes(), [&](std::byte* host) { read_npy(file, type, host); });
    };
    weights.push_back({.name = input_names(workload)[input], .load = load});
  }
  std::erase(files, Path());
  return network_of({&workload, 1}, std::move(weights));
}

void run_workload(const Scope& given_scope, const RunFlags& given, const ExecutableOptions& options) {
  if (!given.dims.empty()) reject("--dim is for a model, and this is a workload");
  const SuiteItem item = importer::read_workload(given_scope.registry.ops(), given.workload);
  const Workload& workload = item.workload;
  const Scope scope = given_scope.with(item.cache);
  Names shapes;
  for (const TensorType& type : workload.inputs()) shapes.push_back(type.text());
  if (given.inputs.size() != shapes.size()) {
    reject("{} takes {} ({}), but --input names {}", workload.text(), counted(std::ssize(shapes), "input"),
           join(shapes), counted(std::ssize(given.inputs), "file"));
  }
  RunFiles files = files_of(input_names(workload), {"y"}, given);
  const std::unique_ptr<Device> device = open_device(scope.target);
  Chooser chooser(scope.registry, given.chooser);
  const Selection selection = chooser.choose(scope, item);
  chooser.account_for_misses();
  if (const double bytes = workload.tensor_bytes(); bytes > device->free_bytes()) {
    fail("{} does not fit in memory: it needs {}, and {} is free", workload.text(), format_bytes(bytes),
         format_bytes(device->free_bytes()));
  }
  if (scope.target.gpu) compile_in_worker(scope, workload, selection.chosen);
  const auto choose = [&](const Workload& pass) {
    const bool is_main = pass.stages.size() == workload.stages.size();
    return is_main ? selection : Selection{untuned_choice(scope.registry, pass, scope.target)};
  };
  const Executable executable(scope.registry, scope.target, network_with_weights(workload, files.inputs),
                              choose, options);
  run_on_files(executable, *device, files);

  const std::string output = files.outputs.front().string();
  if (given.scope.json) {
    print_json({{"workload", workload.text()},
                {"source", selection.source()},
                {"chosen", selection.chosen},
                {"output", output},
                {"shape", workload.output().shape}});
  } else {
    fmt::print(stderr, "wrote {} ({}) with {} ({})\n", output, workload.output().text(),
               selection.chosen.text(), selection.source());
  }
}

void run_model(const Scope& scope, const Path& path, const RunFlags& given,
               const ExecutableOptions& options) {
  const auto model = std::make_shared<const graph::Model>(graph::read_model(path));
  const Names inputs = names_of(model->graph.inputs);
  Network network =
      load_model(scope.registry.ops(), path, model,
                 with_dims_of_files(model->graph, files_for("--input", inputs, given.inputs), given.dims));
  if (network.variants.size() > 1) reject("--dim lists several sizes, but run takes one of each");
  const RunFiles files = files_of(inputs, network.outputs, given);
  const std::unique_ptr<Device> device = open_device(scope.target);
  Chooser chooser(scope.registry, given.chooser);
  const auto executable = make_executable(scope, chooser, std::move(network), options);
  chooser.account_for_misses();
  run_on_files(*executable, *device, files);

  const NetworkVariant& variant = executable->network().variants.front();
  Json json{{"model", path.string()}, {"calls", variant.nodes.size()}, {"outputs", Json::array()}};
  for (size_t i = 0; i < files.outputs.size(); ++i) {
    if (files.outputs[i].empty()) continue;
    const std::string name = printable(executable->network().outputs[i]);
    json["outputs"].push_back(
        {{"name", name}, {"output", files.outputs[i].string()}, {"shape", variant.outputs[i].shape}});
    if (!given.scope.json)
      fmt::print(stderr, "wrote {} ({}, {})\n", files.outputs[i].string(), name, variant.outputs[i].text());
  }
  if (given.scope.json) print_json(json);
}

// --output takes every word that follows it, so in `run --output y.npy model.onnx` it has the model too.
RunFlags with_workload_from_outputs(RunFlags given) {
  if (!given.workload.empty() || given.outputs.empty()) return given;
  const auto first = std::find_if(given.outputs.begin() + 1, given.outputs.end(),
                                  [](const std::string& word) { return !word.ends_with(".npy"); });
  given.workload.assign(first, given.outputs.end());
  given.outputs.erase(first, given.outputs.end());
  return given;
}

int run(const Registry& registry, const RunFlags& given) {
  const Scope scope = given.scope.resolve(registry);
  const ExecutableOptions options{
      .fixes_weights = graph::parse_executor(given.executor, "graph").options.flag("link-params")};
  const bool is_model = names_one_model(given.workload);
  is_model ? run_model(scope, given.workload.front(), given, options) : run_workload(scope, given, options);
  return exit_fine;
}

}  // namespace

void add_run(Flags& parent, const Registry& registry) {
  Flags& flags = parent.command("run", "Run a workload or a model once, on .npy files");
  const auto given = std::make_shared<RunFlags>();
  declare_workload(flags, given->workload);
  flags.texts("--input", "[NAME=]FILE", given->inputs, "A .npy file for each input, by name or in order");
  flags.texts("--output", "[NAME=]FILE", given->outputs,
              "A .npy file for each output to write, by name or in order");
  declare_dims(flags, given->dims);
  declare_executor(flags, given->executor, "graph");
  given->chooser.declare(flags);
  given->scope.declare(flags);
  flags.on_run([given, &registry] { return run(registry, with_workload_from_outputs(*given)); });
}

}  // namespace temper::cli
