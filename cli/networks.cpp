#include "cli/networks.h"

#include <algorithm>

#include "device/device_memory.h"
#include "graph/executors/model_network.h"
#include "import/import.h"

namespace temper::cli {

void declare_executor(Flags& flags, std::string& executor, std::string_view needed) {
  flags.text("--executor", "SPEC", executor,
             fmt::format("{0} with its options, which `list {0}` shows", needed));
}

bool names_one_model(const Names& words) {
  if (words.empty() || !importer::is_model_file(words.front())) return false;
  if (words.size() > 1) reject("{} is a model, so {} can't follow it", words.front(), quote(words[1]));
  return true;
}

Network load_model(const OpTable& ops, const Path& path, const std::shared_ptr<const graph::Model>& model,
                   const Names& dims) {
  Names notes;
  Network network = rejecting_at(path.string(), [&] { return graph::network_of(ops, model, dims, notes); });
  for (const std::string& note : notes) fmt::print(stderr, "note: {}: {}\n", path.string(), note);
  return network;
}

std::unique_ptr<Executable> make_executable(Scope scope, Chooser& chooser, Network network,
                                            const ExecutableOptions& options) {
  scope.filter = filter_for(network, scope.target, scope.filter);
  const auto choose = [&](const Workload& workload) {
    return chooser.choose(scope, {workload, workload.text()});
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

}  // namespace temper::cli
