#include "bench/models/loading.h"

#include <algorithm>

#include "core/tensor/npy.h"
#include "device/device_memory.h"
#include "graph/executors/executors.h"
#include "graph/executors/model_network.h"
#include "import/import.h"

namespace temper::bench {
namespace {

// Adds a --dim for each size that the model leaves open, and that `dims` lacks.
Names with_dims_of_files(const graph::Graph& graph, std::span<const Path> files, Names dims) {
  std::set<std::string> given;
  for (const std::string& dim : dims)
    given.insert(rejecting_at("--dim", [&] { return parse_setting(dim); }).name);
  for (size_t i = 0; i < files.size(); ++i) {
    const graph::Declaration& input = graph.inputs[i];
    // The file of a 4-bit tensor has its bytes, and not its shape.
    if (files[i].empty() || !input.sizes || bits_of(input.dtype.value_or(DType::f32)) == 4) continue;
    const Shape shape = read_npy_shape(files[i]);
    if (shape.size() != input.sizes->size()) {
      reject("{} is {}, but the input {} is [{}]", files[i].string(), shape_text(shape), quote(input.name),
             printable(join(*input.sizes)));
    }
    for (size_t axis = 0; const std::string& size : *input.sizes) {
      if (!to_integer(size) && given.insert(size).second)
        dims.push_back(fmt::format("{}={}", size, shape[axis]));
      ++axis;
    }
  }
  return dims;
}

}  // namespace

bool names_one_model(const Names& words) {
  if (words.empty() || !importer::is_model_file(words.front())) return false;
  if (words.size() > 1) reject("{} is a model, so {} can't follow it", words.front(), quote(words[1]));
  return true;
}

ExecutableOptions graph_executor_options(const std::string& executor) {
  return {.fixes_weights = graph::parse_executor(executor, "graph").options.flag("link-params")};
}

LoadedModel load_model(const Scope& scope, const Path& path, const Names& dims, const Names& inputs,
                       const ProgressCallback& progress) {
  const auto model = std::make_shared<const graph::Model>(graph::read_model(path));
  std::vector<Path> files = files_for("--input", names_of(model->graph.inputs), inputs);
  const Names sizes = with_dims_of_files(model->graph, files, dims);
  Names notes;
  Network network = rejecting_at(path.string(), [&] {
    return graph::network_of(scope.registry.ops(), model, sizes, scope.target.device, notes);
  });
  for (const std::string& note : notes) progress.message("note: {}: {}", path.string(), note);
  return {std::move(network), std::move(files), model};
}

std::unique_ptr<Executable> make_executable(Scope scope, Selector& selector, Network network,
                                            const ExecutableOptions& options) {
  scope.filter = filter_for(network.size_count(), scope.target, scope.filter);
  // The executable also asks about the chains that it could join these into.
  std::set<std::shared_ptr<const Workload>> held;
  std::set<const Workload*> given;
  for (const NetworkVariant& variant : network.variants) {
    for (const NetworkNode& node : variant.nodes) given.insert(held.insert(node.tuned_as).first->get());
  }
  const auto choose = [&](const Workload& workload) {
    return given.contains(&workload) ? selector.select(scope, {workload, workload.text()})
                                     : selector.look_up(scope, workload);
  };
  return std::make_unique<Executable>(scope.registry, scope.target, std::move(network), choose, options);
}

std::vector<Path> files_for(std::string_view flag, const Names& names, const Names& given) {
  std::vector<Path> files(names.size());
  for (size_t i = 0; i < given.size(); ++i) {
    const std::string& word = given[i];
    const auto named =
        std::ranges::find_if(names, [&](const std::string& name) { return word.starts_with(name + "="); });
    const size_t equals = word.find('=');
    if (std::error_code ignored;
        named == names.end() && equals < word.find('/') && !exists(Path(word), ignored))
      reject("{}: there is no {}; the names are {}", flag, quote(word.substr(0, equals)),
             printable(join(names)));
    const size_t place = named != names.end() ? named - names.begin() : i;
    if (place >= names.size())
      reject("{} names {}, but there are only {}", flag, counted(std::ssize(given), "file"),
             printable(join(names)));
    if (!files[place].empty()) reject("{} gives {} twice", flag, quote(names[place]));
    files[place] = named != names.end() ? word.substr(named->size() + 1) : word;
    if (files[place].empty()) reject("{} gives {} no file", flag, quote(names[place]));
  }
  return files;
}

CallMemory::CallMemory(const Executable& executable, size_t variant, const Device& device,
                       FunctionRef<void(size_t input, const TensorType&, std::byte*)> fill)
    : target_(executable.target()), variant_(executable.network().variants[variant]) {
  auto bytes = static_cast<double>(executable.workspace_bytes());
  for (const auto* types : {&variant_.inputs, &variant_.outputs}) {
    for (const TensorType& type : *types) bytes += static_cast<double>(type.bytes());
  }
  if (bytes > device.free_bytes())
    fail("it does not fit in memory: it needs {}, and {} is free", format_bytes(bytes),
         format_bytes(device.free_bytes()));
  for (const TensorType& type : variant_.inputs) {
    std::byte* const input = allocate(type.bytes());
    fill_on(target_, input, type.bytes(), [&](std::byte* to) { fill(inputs_.size(), type, to); });
    inputs_.push_back(input);
  }
  for (const TensorType& type : variant_.outputs) outputs_.push_back(allocate(type.bytes()));
  workspace_ = allocate(executable.workspace_bytes());
}

std::byte* CallMemory::allocate(int64_t bytes) {
  return memory_.emplace_back(allocate_on(target_, bytes)).get();
}

std::vector<std::byte> CallMemory::output(size_t number) const {
  std::vector<std::byte> bytes(variant_.outputs[number].bytes());
  copy_on(target_, bytes.data(), outputs_[number], std::ssize(bytes));
  return bytes;
}

}  // namespace temper::bench
