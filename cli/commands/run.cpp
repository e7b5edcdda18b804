// `temper run`: one workload or model, once, on .npy files.
#include <algorithm>

#include "bench/models/run_once.h"
#include "cli/commands/commands.h"

namespace temper::cli {
namespace {

// --output takes every word that follows it, so in `run --output y.npy model.onnx` it has the model too.
void take_workload_from_outputs(bench::RunRequest& request) {
  if (!request.workload.empty() || request.outputs.empty()) return;
  const auto first = std::find_if(request.outputs.begin() + 1, request.outputs.end(),
                                  [](const std::string& word) { return !word.ends_with(".npy"); });
  request.workload.assign(first, request.outputs.end());
  request.outputs.erase(first, request.outputs.end());
}

int run_run(bench::RunRequest& request, bool json) {
  take_workload_from_outputs(request);
  const bench::RunResult result = bench::run_once(request, ProgressLine());
  const bool is_model = result.workload.empty();
  Json outputs = Json::array();
  for (const auto& [name, file, type] : result.outputs) {
    if (json) {
      outputs.push_back({{"name", name}, {"output", file}, {"shape", type.shape}});
    } else if (is_model) {
      fmt::print(stderr, "wrote {} ({}, {})\n", file, name, type.text());
    } else {
      fmt::print(stderr, "wrote {} ({}) with {} ({})\n", file, type.text(), result.chosen.text(),
                 result.source);
    }
  }
  if (json && is_model) {
    print_json({{"model", request.workload.front()}, {"calls", result.calls}, {"outputs", outputs}});
  } else if (json) {
    print_json({{"workload", result.workload},
                {"source", result.source},
                {"chosen", result.chosen},
                {"output", outputs[0]["output"]},
                {"shape", outputs[0]["shape"]},
                {"outputs", outputs}});
  }
  return exit_fine;
}

}  // namespace

void add_run(Flags& parent, const Registry& registry) {
  auto [flags, request, json] = add_command(parent, "run", "Run a workload or a model once, on .npy files",
                                            bench::RunRequest{registry}, run_run);
  declare_workload(flags, request.workload);
  flags.texts("--input", "[NAME=]FILE", request.inputs, "A .npy file for each input, by name or in order");
  flags.texts("--output", "[NAME=]FILE", request.outputs,
              "A .npy file for each output to write, by name or in order");
  declare_dims(flags, request.dims);
  declare_executor(flags, request.executor, "graph");
  declare_selector(flags, request.selector);
  declare_scope(flags, request.scope, json);
}

}  // namespace temper::cli
