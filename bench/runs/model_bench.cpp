// Benchmarks a whole model: loads it with the table and without, checks the kernels of both, makes up the
// inputs that were not given, and has bench/end_to_end.h time them.
#include <algorithm>
#include <random>

#include "bench/end_to_end.h"
#include "bench/models/loading.h"
#include "bench/results/bench_file.h"
#include "bench/runs/measurements.h"
#include "core/arithmetic.h"
#include "core/cache/cache.h"
#include "core/tensor/element.h"
#include "core/tensor/npy.h"
#include "import/import.h"
#include "measure/sampling/statistics.h"
#include "measure/workers/worker_runner.h"
#include "schedules/ops/checked_input.h"
#include "tuner/problems/op_problem.h"

namespace temper::bench {
namespace {

constexpr std::array model_sides{"tuned", "untuned"};

// A wrong result is never fast.
void check_kernels(const Scope& scope, std::span<const Executable* const> executables, uint64_t seed,
                   const ProgressCallback& progress) {
  std::map<std::string, const NodeKernel*> kernels;
  for (const Executable* executable : executables) {
    for (const NodeKernel& kernel : executable->kernels().all())
      kernels[kernel.node.pass->text() + kernel.candidate.text()] = &kernel;
  }
  measure::WorkerRunner runner(scope.target, seed, scope.registry.plugins());
  for (double done = 0; const auto& [text, kernel] : kernels) {
    const Workload& pass = *kernel->node.pass;
    progress.status(done++ / static_cast<double>(kernels.size()), "checking " + pass.text());
    const tuner::OpProblem problem(scope.registry, pass, scope.target, scope.filter);
    const measure::Outcome outcome = runner.measure(problem, kernel->candidate, measure::check_only);
    if (!outcome.ok()) fail("{}, with {}: {}", pass.text(), kernel->candidate.text(), outcome.text());
  }
}

// An index of 0 is always in range, and a mask of ones hides nothing.
void make_up_input(const NetworkVariant& variant, size_t input, std::byte* to, uint64_t seed) {
  const TensorType& type = variant.inputs[input];
  const bool is_index = std::ranges::any_of(variant.nodes, [&](const NetworkNode& node) {
    const std::optional<size_t> checked = checked_input(node.pass->anchor());
    return checked && node.inputs[*checked] == Slot{Slot::Kind::input, input};
  });
  std::mt19937_64 random(seed + input);
  std::uniform_real_distribution<double> number(-1, 1);
  for (int64_t i = 0; i < type.elements(); ++i)
    write_element(to, type.dtype, i, is_float(type.dtype) ? number(random) : is_index ? 0 : 1);
}

// The median of each stretch of the rounds.
std::vector<double> as_repetitions(const std::vector<double>& rounds, int count) {
  std::vector<double> medians(count);
  for (int i = 0; i < count; ++i) {
    medians[i] = measure::median({rounds.begin() + part_start(std::ssize(rounds), count, i),
                                  rounds.begin() + part_start(std::ssize(rounds), count, i + 1)});
  }
  return medians;
}

// What the history and a comparison know a model's time by. Many files are called model.onnx, and a size that
// was fixed by --dim or --input is in no label.
std::string key_of_model(std::string_view file_digest, const NetworkVariant& variant,
                         const ExecutableOptions& linking, std::string_view side) {
  Names inputs;
  for (const TensorType& input : variant.inputs) inputs.push_back(input.text());
  return fmt::format("model {} {}{} {}", file_digest, join(inputs, " "),
                     linking.fixes_weights ? " link-params" : "", side);
}

Json describe_run(const std::array<EndToEndSide, 2>& sides, size_t number) {
  const NetworkVariant& variant = sides[0].executable->network().variants[number];
  const Interval gain = measure::geometric_interval(measure::ratios(sides[1].seconds, sides[0].seconds));
  Json run{{"sizes", printable(variant.sizes)},
           {"tuned_seconds", measure::median(sides[0].seconds)},
           {"untuned_seconds", measure::median(sides[1].seconds)},
           {"speed_up", {{"estimate", gain.estimate}, {"low", gain.low}, {"high", gain.high}}},
           {"rounds", sides[0].seconds.size()},
           {"workspace_bytes", sides[0].executable->workspace_bytes()},
           {"nodes", Json::array()}};
  for (size_t i = 0; i < variant.nodes.size(); ++i) {
    const NodeKernel& kernel = sides[0].executable->kernels().at(number, i);
    run["nodes"].push_back({{"name", printable(variant.nodes[i].name)},
                            {"workload", variant.nodes[i].pass->text()},
                            {"chosen", kernel.candidate},
                            {"source", kernel.source},
                            {"tuned_seconds", sides[0].node_seconds[i]},
                            {"untuned_seconds", sides[1].node_seconds[i]}});
  }
  return run;
}

}  // namespace

Json bench_model(const BenchRequest& request, const Scope& scope, tuner::BenchRun& run,
                 const ProgressCallback& progress) {
  const BenchOptions options = request.timing();
  const ExecutableOptions linking = graph_executor_options(request.executor);
  const Names& names = request.sources.names;
  const Names& dims = request.sources.dims;
  if (names.size() != 1 || !importer::is_model_file(names.front()))
    reject("--end-to-end takes one ONNX model");
  const Path path = names.front();
  const LoadedModel loaded = load_model(scope, path, dims, request.inputs, progress);
  const Network& network = loaded.network;
  const std::unique_ptr<Device> device = open_device(scope.target);
  Selector selector(scope.registry, request.selector, progress);
  const auto tuned = make_executable(scope, selector, network, linking);
  selector.account_for_misses();
  const auto by_plevel = [&](const Workload& pass) {
    return Selection{untuned_choice(scope.registry, pass, scope.target)};
  };
  const Executable untuned(scope.registry, scope.target, network, by_plevel, linking);
  check_kernels({scope.registry, scope.target}, std::array<const Executable*, 2>{tuned.get(), &untuned},
                options.seed, progress);

  const std::string file_digest = digest(loaded.model->file->bytes()).substr(0, 13);
  Json profiles = Json::array();
  std::vector<BenchRow> rows;
  measure::TimingLock lock(scope.target, progress);
  for (size_t number = 0; number < network.variants.size(); ++number) {
    const NetworkVariant& variant = network.variants[number];
    const auto fill = [&](size_t input, const TensorType& type, std::byte* to) {
      loaded.inputs[input].empty() ? make_up_input(variant, input, to, options.seed)
                                   : read_npy(loaded.inputs[input], type, to);
    };
    const CallMemory for_tuned(*tuned, number, *device, fill);
    const CallMemory for_untuned(untuned, number, *device, fill);
    std::array<EndToEndSide, 2> sides{{{tuned.get(), &for_tuned}, {&untuned, &for_untuned}}};
    progress.status(1, trim("timing " + path.stem().string() + " " + variant.sizes));
    lock.take();
    time_end_to_end(sides, number, *device, options);
    profiles.push_back(describe_run(sides, number));
    for (const size_t side : {0, 1}) {
      const std::string label = join(
          words(printable(fmt::format("{} {} {}", path.stem().string(), variant.sizes, model_sides[side]))),
          " ");
      rows.push_back({.label = replace_all(label, "/", "_"),
                      .seconds = as_repetitions(sides[side].seconds, options.repetitions)});
      run.results.push_back({.label = rows.back().label,
                             .workload = key_of_model(file_digest, variant, linking, model_sides[side]),
                             .cache = "warm",
                             .candidate = "graph",
                             .source = side == 0 ? "table" : "plevel",
                             .seconds = rows.back().seconds});
    }
  }
  Json json = bench_file(run, rows, options.repetitions);
  json["end_to_end"] = profiles;
  return json;
}

}  // namespace temper::bench
