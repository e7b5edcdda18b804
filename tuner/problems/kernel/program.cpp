#include "tuner/problems/kernel/program.h"

#include <dlfcn.h>

#include <algorithm>
#include <cstring>
#include <deque>

#include "core/arithmetic.h"
#include "core/cache/compile_library.h"
#include "core/system/file.h"
#include "tuner/problems/kernel/file/source_files.h"

namespace temper::tuner::t1 {
namespace {

constexpr size_t max_argument_bytes = 4096;

std::string embedded(std::string_view name) {
  static const std::vector<std::pair<std::string_view, const char*>> files{
#include "t1_files.inc"
  };
  return std::ranges::find_if(files, [&](const auto& file) { return file.first.ends_with(name); })->second;
}

// The bytes that the function is called with, but for the vectors' addresses.
class Packet {
 public:
  Packet(const KernelFile& file, Bindings& bindings) {
    for (const Argument& argument : file.arguments) {
      if (!argument.is_passed()) continue;
      const bool is_vector = argument.kind == Argument::Kind::vector;
      const int64_t size = is_vector ? sizeof(void*) : argument.type.bytes();
      const int at = offsets_.emplace_back(round_up(std::ssize(bytes_), std::min<int64_t>(size, 16)));
      bytes_.resize(at + size);
      if (is_vector) vectors_.push_back(at);
      for (int64_t lane = 0; !is_vector && lane < argument.type.lanes; ++lane) {
        rejecting_at("argument " + argument.name, [&] {
          argument.type.lane->write(&bytes_[at + lane * argument.type.lane->bytes],
                                    number_of((*argument.filling.value)(bindings)));
        });
      }
    }
    if (bytes_.size() > max_argument_bytes) reject("its arguments take over {} bytes", max_argument_bytes);
  }

  const std::vector<int>& offsets() const { return offsets_; }

  template <class Body>
  void with(std::span<const void* const> addresses, Body body) const {
    alignas(16) std::array<std::byte, max_argument_bytes> bytes;
    std::memcpy(bytes.data(), bytes_.data(), bytes_.size());
    for (size_t i = 0; i < vectors_.size(); ++i)
      std::memcpy(&bytes[vectors_[i]], static_cast<const void*>(&addresses[i]), sizeof(void*));
    body(std::span(bytes.data(), bytes_.size()));
  }

 private:
  std::vector<std::byte> bytes_;
  std::vector<int> offsets_;
  std::vector<int> vectors_;
};

std::string function_name(const KernelFile& file, const Knobs& point) {
  Names tokens = tokens_of(file.name);
  for (std::string& token : tokens) {
    if (point.has(token)) token = value_text(point.at(token));
  }
  return replace_all(join(tokens, " "), " : : ", "::");
}

std::string signature_check(const KernelFile& file, const std::string& function) {
  Names kinds;
  Names described;
  for (const Argument& argument : file.arguments) {
    if (!argument.is_passed()) continue;
    const ElementType& type = argument.type;
    const bool is_vector = argument.kind == Argument::Kind::vector;
    const bool is_real = type.lane->is_real() && type.lanes == 1 && type.bytes() > 2;
    kinds.push_back(std::to_string(is_vector ? 0 : is_real ? -type.bytes() : type.bytes()));
    described.push_back(is_vector ? "pointer"
                                  : type.lane->name + (type.lanes > 1 ? std::to_string(type.lanes) : ""));
  }
  return fmt::format(
      "\nstatic_assert(TemperTakes<TemperPlain<decltype(&{})>::TemperType, TemperKinds<{}>>::temper_holds, "
      "\"its parameters must be the Arguments: {}\");\n",
      function, join(kinds), join(described));
}

// Compilers only warn of it, and every variant would be the same.
std::string redefinition_checks(const Knobs& point) {
  std::string text;
  for (const auto& [name, value] : point) {
    if (!std::holds_alternative<int64_t>(value)) continue;
    text += fmt::format(
        "#if defined({0}) && {0} != {1}\n#error \"the source defines {0} itself; put that under "
        "#ifndef\"\n#endif\n",
        name, value_text(value));
  }
  return text;
}

// So that the emulator takes the branches that the vendor's compiler would.
std::string emulated_defines(const gpu::Gpu& gpu) {
  if (!gpu.parts().is_emulated) return "";
  if (gpu.traits().vendor == DeviceKind::cuda)
    return fmt::format("#define __CUDACC__ 1\n#define __CUDA_ARCH__ {}\n", 10 * gpu.traits().capability);
  return fmt::format("#define __HIPCC__ 1\n#define __HIP_DEVICE_COMPILE__ 1\n#define __{}__ 1\n",
                     gpu.traits().arch);
}

// What Kernel Tuner's kernels count on. Only its files have a ProblemSize.
std::string kernel_tuner_defines(const KernelFile& file, const Knobs& point, const gpu::Launch& launch) {
  if (file.constants.empty()) return "";
  std::string text = "#define kernel_tuner 1\n";
  for (size_t axis = 0; file.device != DeviceKind::cpu && axis < file.grid.size(); ++axis) {
    for (const auto& [stem, sizes] :
         {std::pair("grid", launch.grid_sizes(launch.grid)), std::pair("block", launch.block_sizes())}) {
      const std::string name = fmt::format("{}_size_{}", stem, "xyz"[axis]);
      if (!point.has(name)) text += fmt::format("#define {} {}\n", name, sizes.at(axis));
    }
  }
  return text;
}

// The run-time compilers have the runtimes' headers built in, and an unroll factor of 0 means no pragma.
bool is_dropped(const std::string& line, const Knobs& point) {
  const std::optional<std::string> included = included_by(line);
  if (included == "cuda.h" || included == "cuda_runtime.h" || included == "hip/hip_runtime.h") return true;
  const Names parts = words(line);
  return parts.size() > 2 && parts[0] == "#pragma" && parts[1] == "unroll" && is_unroll_factor(parts[2]) &&
         point.has(parts[2]) && value_text(point.at(parts[2])) == "0";
}

std::string text_of_point(const KernelFile& file, const Knobs& point, const gpu::Launch& launch) {
  std::string name = file.source_path.filename();
  std::erase_if(name, [](char c) { return c == '"' || c == '\\' || c == '\n'; });
  std::string text = fmt::format("// {}\n{}{}{}#line 1 \"{}\"\n", file.code_digest, embedded("signature.h"),
                                 kernel_tuner_defines(file, point, launch), defines_of(file, point), name);
  for (size_t start = 0; start < file.source.size();) {
    const size_t end = std::min(file.source.find('\n', start), file.source.size());
    const std::string line = file.source.substr(start, end - start);
    text += (file.device != DeviceKind::cpu && is_dropped(line, point) ? "" : line) + "\n";
    start = end + 1;
  }
  return text + "\n" + redefinition_checks(point) + signature_check(file, function_name(file, point));
}

CacheEntry host_library(const KernelFile& file, const Knobs& point) {
  const std::string entry = fmt::format(
      "extern \"C\" __attribute__((visibility(\"default\"))) void temper_entry(const void* temper_bytes) {{\n"
      "  temper_call(&{}, temper_bytes);\n}}\n",
      function_name(file, point));
  Names options{"-O3", "-Wl,-z,defs", "-fvisibility=hidden", "-falign-functions=64", "-falign-loops=32"};
  options.insert(options.end(), file.options.begin(), file.options.end());
  try {
    return compile_library(embedded("unpack.h") + text_of_point(file, point, {}) + entry, options);
  } catch (const RunError& error) {
    fail("c++ failed: {}", gpu::first_error(error.what()));
  }
}

gpu::Binary gpu_binary(const KernelFile& file, const Knobs& point, const gpu::Launch& launch,
                       const gpu::Gpu& gpu) {
  gpu::Foreign foreign{{function_name(file, point)}, file.options};
  for (const Argument& argument : file.arguments) {
    if (argument.fills_symbol) foreign.names.push_back(argument.name);
  }
  gpu::Binary binary =
      compile_or_recall(*gpu.compiler(), emulated_defines(gpu) + text_of_point(file, point, launch), foreign);
  binary.resources.shared_bytes += launch.shared_bytes;
  if (binary.resources.shared_bytes > gpu.traits().shared_bytes)
    fail("{} has no blocks with {} bytes of shared memory", gpu.traits().arch, binary.resources.shared_bytes);
  if (gpu.parts().on_compiled) gpu.parts().on_compiled(binary.resources);
  return binary;
}

// The loader knows a library by its path, so the copy stays open, and its path is never another's.
Path copy_of_library(const Path& path) {
  static std::deque<MemoryFile> copies;
  return copies.emplace_back(read_file(path, std::numeric_limits<int64_t>::max())).path();
}

// It is never unloaded, since OpenMP's threads would outlive their code.
Program load_on_host(const Path& path, const Packet& packet, int threads) {
  void* const library = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
  if (library == nullptr) fail("it can't be loaded: {}", dlerror());
  auto* const entry = reinterpret_cast<void (*)(const void*)>(dlsym(library, "temper_entry"));
  auto* const set_threads = reinterpret_cast<void (*)(int)>(dlsym(library, "omp_set_num_threads"));
  if (set_threads != nullptr) set_threads(threads);
  return {.call =
              [entry, packet](std::span<const void* const> addresses, Stream) {
                packet.with(addresses, [&](std::span<std::byte> bytes) { entry(bytes.data()); });
              },
          .thread_pool = set_threads != nullptr ? "OpenMP" : ""};
}

}  // namespace

std::vector<gpu::Resources> compile(const KernelFile& file, const Dimensions& dimensions, const Knobs& point,
                                    const Target& target) {
  if (!target.gpu) return host_library(file, point), std::vector<gpu::Resources>();
  Bindings bindings = bindings_of(file, dimensions, point);
  return {gpu_binary(file, point, launch_of(file, bindings), *target.gpu).resources};
}

Program load(const KernelFile& file, const Dimensions& dimensions, const Knobs& point, const Target& target,
             Statics statics) {
  Bindings bindings = bindings_of(file, dimensions, point);
  const Packet packet(file, bindings);
  if (!target.gpu) {
    const CacheEntry library = host_library(file, point);
    return load_on_host(statics == Statics::own ? copy_of_library(library.path()) : library.path(), packet,
                        target.threads);
  }

  gpu::Launch launch = launch_of(file, bindings);
  const gpu::Binary binary = gpu_binary(file, point, launch, *target.gpu);
  if (!target.gpu->parts().make_driver) return {};
  launch.function = binary.symbols.front();
  launch.offsets = packet.offsets();
  const std::shared_ptr<gpu::Driver> driver = target.gpu->driver();
  const std::shared_ptr<gpu::Module> module(driver->load(binary.image, launch).release(),
                                            [driver](gpu::Module* loaded) { delete loaded; });
  Program program{
      [module, packet, grid = launch.grid](std::span<const void* const> addresses, Stream stream) {
        packet.with(addresses, [&](std::span<std::byte> bytes) { module->launch(grid, bytes, stream); });
      }};
  for (const std::string& symbol : std::span(binary.symbols).subspan(1))
    program.variables.push_back(module->variable(symbol));
  return program;
}

}  // namespace temper::tuner::t1
