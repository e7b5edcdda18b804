#include "bench/models/run_once.h"

#include <algorithm>

#include "bench/models/loading.h"
#include "core/system/file_uses.h"
#include "core/tensor/npy.h"
#include "device/device_memory.h"
#include "measure/workers/build_pool.h"
#include "schedules/ops/checked_input.h"
#include "tuner/problems/op_problem.h"

namespace temper::bench {
namespace {

struct RunFiles {
  std::vector<Path> inputs;
  std::vector<Path> outputs;  // Empty for those that are not wanted.
};

RunFiles files_of(const Names& inputs, const Names& outputs, const RunRequest& request) {
  RunFiles files{files_for("--input", inputs, request.inputs),
                 files_for("--output", outputs, request.outputs)};
  if (const auto missing = std::ranges::find(files.inputs, Path()); missing != files.inputs.end()) {
    reject("--input gives no file for {}; the inputs are {}", quote(inputs[missing - files.inputs.begin()]),
           printable(join(inputs)));
  }
  if (request.outputs.empty()) reject("give --output, the .npy file to write");
  for (const Path& input : files.inputs) note_input(input);
  for (const Path& output : files.outputs) {
    if (!output.empty()) claim_output("--output", output);
  }
  return files;
}

RunResult run_on_files(const Executable& executable, const Device& device, const RunFiles& files) {
  const CallMemory memory(executable, 0, device, [&](size_t input, const TensorType& type, std::byte* to) {
    read_npy(files.inputs[input], type, to);
    // A GPU can't check the values itself.
    for (const NetworkNode& node : executable.network().variants.front().nodes) {
      const std::optional<size_t> checked = checked_input(node.pass->anchor());
      if (!checked || node.inputs[*checked] != Slot{Slot::Kind::input, input}) continue;
      check_values(node.name, *node.pass, std::vector<const void*>(node.inputs.size(), to));
    }
  });
  run_on(executable.target(), [&](Stream stream) { executable.run(0, memory.call(stream)); });
  const NetworkVariant& variant = executable.network().variants.front();
  RunResult result{.calls = variant.nodes.size()};
  for (size_t i = 0; i < files.outputs.size(); ++i) {
    if (files.outputs[i].empty()) continue;
    write_npy(files.outputs[i], variant.outputs[i], memory.output(i).data());
    result.outputs.push_back(
        {printable(executable.network().outputs[i]), files.outputs[i], variant.outputs[i]});
  }
  return result;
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

RunResult run_workload(const Scope& given_scope, const RunRequest& request, const ExecutableOptions& options,
                       const ProgressCallback& progress) {
  if (!request.dims.empty()) reject("--dim is for a model, and this is a workload");
  const SuiteItem item = importer::read_workload(given_scope.registry.ops(), request.workload);
  const Workload& workload = item.workload;
  const Scope scope = given_scope.with(item.cache);
  Names shapes;
  for (const TensorType& type : workload.inputs()) shapes.push_back(type.text());
  if (request.inputs.size() != shapes.size()) {
    reject("{} takes {} ({}), but --input names {}", workload.text(), counted(std::ssize(shapes), "input"),
           join(shapes), counted(std::ssize(request.inputs), "file"));
  }
  RunFiles files = files_of(input_names(workload), output_names(workload), request);
  const std::unique_ptr<Device> device = open_device(scope.target);
  Selector selector(scope.registry, request.selector, progress);
  const Selection selection = selector.select(scope, item);
  selector.account_for_misses();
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
  RunResult result = run_on_files(executable, *device, files);
  result.workload = workload.text();
  result.chosen = selection.chosen;
  result.source = selection.source();
  return result;
}

RunResult run_model(const Scope& scope, const RunRequest& request, const ExecutableOptions& options,
                    const ProgressCallback& progress) {
  LoadedModel loaded = load_model(scope, request.workload.front(), request.dims, request.inputs, progress);
  if (loaded.network.variants.size() > 1) reject("--dim lists several sizes, but run takes one of each");
  const RunFiles files = files_of(names_of(loaded.model->graph.inputs), loaded.network.outputs, request);
  loaded.model.reset();  // Before the weights take their memory.
  const std::unique_ptr<Device> device = open_device(scope.target);
  Selector selector(scope.registry, request.selector, progress);
  const auto executable = make_executable(scope, selector, std::move(loaded.network), options);
  selector.account_for_misses();
  return run_on_files(*executable, *device, files);
}

}  // namespace

RunResult run_once(const RunRequest& request, const ProgressCallback& progress) {
  const Scope scope = request.scope.resolve(request.registry);
  const ExecutableOptions options = graph_executor_options(request.executor);
  return (names_one_model(request.workload) ? run_model : run_workload)(scope, request, options, progress);
}

}  // namespace temper::bench
