// NVRTC and hiprtc, whose functions differ only in their prefixes.
#include <dlfcn.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "core/system/file.h"
#include "device/gpu/compiler.h"
#include "device/gpu/source.h"
#include "device/gpu/vendor_libraries.h"

namespace temper::gpu {
namespace {

// The number before `suffix`, as in ptxas's "Used 32 registers".
int64_t number_before(const std::string& log, const std::string& suffix) {
  const size_t end = log.rfind(suffix);
  if (end == std::string::npos) return 0;
  return to_integer(words(log.substr(0, end)).back()).value_or(0);
}

Resources nvidia_resources(std::string log, const std::string& function) {
  const std::string heading = "Compiling entry function '";
  if (const size_t start = log.find(heading + function + "'"); start != std::string::npos)
    log = log.substr(start, log.find(heading, start + 1) - start);
  return {.registers = number_before(log, " registers"),
          .shared_bytes = number_before(log, " bytes smem"),
          .spilled_bytes = number_before(log, " bytes spill stores"),
          .stack_bytes = number_before(log, " bytes stack frame")};
}

// A code object has an ELF note of type 32, named AMDGPU, whose contents are MessagePack.
Resources amd_resources(const std::string& image, const std::string& function) {
  using namespace std::string_view_literals;
  constexpr std::string_view heading = "\x20\0\0\0AMDGPU\0\0"sv;
  const size_t at = image.find(heading);
  if (at == std::string::npos) fail("hiprtc's code object has no metadata");
  const auto kernels =
      nlohmann::json::from_msgpack(image.substr(at + heading.size()), false).at("amdhsa.kernels");
  const auto named =
      std::ranges::find(kernels, function, [](const auto& each) { return each.value(".name", ""); });
  const auto& kernel = named != kernels.end() ? *named : kernels.at(0);
  return {.registers = kernel.at(".vgpr_count"),
          .shared_bytes = kernel.value(".group_segment_fixed_size", 0),
          .spilled_bytes = 4 * kernel.value(".vgpr_spill_count", 0),
          .stack_bytes = kernel.at(".private_segment_fixed_size")};
}

SharedLibrary compiler_library(const Traits& traits) {
  if (traits.vendor == DeviceKind::cuda) return cuda_library("libnvrtc", "nvrtcVersion", traits.capability);
  // Until version 5.3, hiprtc was a part of the runtime.
  return {{"libhiprtc.so.7", "libhiprtc.so.6", "libhiprtc.so.5", "libamdhip64.so.5"},
          "hiprtcVersion",
          toolkit_folders(traits.vendor)};
}

[[noreturn]] void reject_missing_compiler(const Traits& traits, const SharedLibrary& library) {
  const bool is_cuda = traits.vendor == DeviceKind::cuda;
  const std::string obstacle = is_cuda ? obstacle_to_cuda_13(traits.capability) : "";
  reject(
      "kernels for {} are compiled by {}, which is not installed: looked for {} on the loader's path and in "
      "{}{}{}",
      traits.arch, is_cuda ? "NVRTC" : "hiprtc", library.looked_for(), join(toolkit_folders(traits.vendor)),
      is_cuda ? ", and among python3's packages" : "",
      obstacle.empty()
          ? ""
          : ". Since " + obstacle + ", it must be version 12: pip install nvidia-cuda-nvrtc-cu12");
}

class VendorCompiler final : public Compiler {
 public:
  explicit VendorCompiler(const Traits& traits)
      : is_nvrtc_(traits.vendor == DeviceKind::cuda), library_(compiler_library(traits)) {
    if (!library_.is_loaded()) reject_missing_compiler(traits, library_);
    name_ = Path(library_.file()).filename();
    if (!is_nvrtc_) {
      options_ = {"--offload-arch=" + traits.arch, "-std=c++17", "-O3"};
      return;
    }
    options_ = {"--gpu-architecture=" + traits.arch + (traits.has_wgmma() ? "a" : ""), "-std=c++17",
                "-default-device", "--ptxas-options=-v"};
    // From 12.9 it has a cache of its own, for which it would load the driver.
    std::pair<int, int> version;
    function<int(int*, int*)>("Version")(&version.first, &version.second);
    name_ = fmt::format("NVRTC {}.{}", version.first, version.second);
    // NVRTC opens this library by its bare name, which finds it off the loader's path only if it is loaded.
    const std::string builtins = fmt::format("libnvrtc-builtins.so.{}.{}", version.first, version.second);
    dlopen(Path(library_.file()).replace_filename(builtins).c_str(), RTLD_LAZY | RTLD_LOCAL);
    if (version >= std::pair(12, 9)) options_.emplace_back("--no-cache");
  }

  std::string name() const override { return name_; }
  std::string identity() const override {
    // The name may have only the major version, and hiprtc reports 9.0 whatever it is.
    std::error_code ignored;
    return fmt::format("{} {} {} {}", library_.file(), std::filesystem::file_size(library_.file(), ignored),
                       std::filesystem::last_write_time(library_.file(), ignored).time_since_epoch().count(),
                       join(options_, " "));
  }

  Binary compile(const std::string& text, const Foreign& foreign) const override {
    void* program = nullptr;
    if (function<int(void**, const char*, const char*, int, void*, void*)>("CreateProgram")(
            &program, text.c_str(), "kernel.cu", 0, nullptr, nullptr) != 0) {
      fail("{} can't start a compilation", name());
    }
    const std::shared_ptr<void*> cleanup(&program, function<int(void**)>("DestroyProgram"));
    Names expressions = foreign.names;
    for (std::string& expression : expressions) {
      if (&expression != expressions.data()) expression.insert(0, "&");
      function<int(void*, const char*)>("AddNameExpression")(program, expression.c_str());
    }
    const Names all_options = options_with(foreign.options);
    std::vector<const char*> options(all_options.size());
    std::ranges::transform(all_options, options.begin(), &std::string::c_str);
    const int status = function<int(void*, int, const char**)>("CompileProgram")(
        program, static_cast<int>(options.size()), options.data());
    const std::string log = fetch(program, "GetProgramLog");
    if (status != 0) fail("{} failed with status {}: {}", name(), status, first_error(log));
    Binary binary{fetch(program, is_nvrtc_ ? "GetCUBIN" : "GetCode")};
    for (const std::string& expression : expressions) {
      const char* symbol = nullptr;
      if (function<int(void*, const char*, const char**)>("GetLoweredName")(program, expression.c_str(),
                                                                            &symbol) != 0)
        fail("{} can't find {}", name(), expression);
      binary.symbols.emplace_back(symbol);
    }
    const std::string kernel = binary.symbols.empty() ? kernel_name : binary.symbols.front();
    binary.resources = is_nvrtc_ ? nvidia_resources(log, kernel) : amd_resources(binary.image, kernel);
    return binary;
  }

 private:
  // NVRTC always optimises, and refuses nvcc's options for that.
  Names options_with(const Names& own) const {
    Names all = options_;
    for (const std::string& option : own) {
      if (option.starts_with("-std") || option.starts_with("--std")) std::erase(all, "-std=c++17");
      if (!is_nvrtc_ || !option.starts_with("-O") || option.size() != 3) all.push_back(option);
    }
    if (own.empty()) return all;
    Names folders = toolkit_folders(is_nvrtc_ ? DeviceKind::cuda : DeviceKind::rocm);
    if (library_.file().find("/nvidia/") != std::string::npos)
      folders.insert(folders.begin(), pip_folders().begin(), pip_folders().end());
    for (const std::string& folder : folders) all.push_back("-I" + folder + "/../include");
    return all;
  }

  template <class Signature>
  Symbol<Signature> function(const std::string& suffix) const {
    return {library_, (is_nvrtc_ ? "nvrtc" : "hiprtc") + suffix};
  }

  std::string fetch(void* program, const std::string& getter) const {
    size_t size = 0;
    function<int(void*, size_t*)>(getter + "Size")(program, &size);
    std::string bytes(size, '\0');
    if (size > 0) function<int(void*, char*)>(getter)(program, bytes.data());
    return bytes;
  }

  bool is_nvrtc_;
  SharedLibrary library_;
  std::string name_;
  Names options_;
};

}  // namespace

std::unique_ptr<Compiler> vendor_compiler(const Traits& traits) {
  return std::make_unique<VendorCompiler>(traits);
}

std::string first_error(const std::string& log) {
  const Names lines = split(log.substr(0, log.find('\0')), "\n");
  const auto error = std::ranges::find_if(lines, [](const std::string& line) {
    return line.find("error") != std::string::npos || line.find("undefined reference") != std::string::npos;
  });
  return (error != lines.end() ? *error : join(lines, " ")).substr(0, 400);
}

}  // namespace temper::gpu
