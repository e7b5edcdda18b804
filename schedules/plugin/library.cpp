#include "schedules/plugin/library.h"

#include <dlfcn.h>
#include <elf.h>

#include <algorithm>
#include <cstring>
#include <fstream>

#include "core/cache/cache.h"
#include "core/cache/compile_library.h"
#include "schedules/plugin/adapter.h"

namespace temper::inline schedules {
namespace {

constexpr int64_t max_library_bytes = int64_t{4} << 30;

// No struct will ever be this large, so such a size is a mistake, and reading that far could crash.
constexpr size_t max_struct_bytes = 4096;

// Fields that came after this build must be zero, which means that the plugin does without them. A field that
// this build gains must be read as zero from a plugin that lacks it.
template <class Struct>
const Struct& checked_struct(const Struct* given, std::string_view name) {
  if (given == nullptr) reject("its {} is NULL", name);
  if (given->struct_size < sizeof(Struct) || given->struct_size > max_struct_bytes)
    reject("the struct_size of its {0} is {1}; set it to sizeof({0})", name, given->struct_size);
  const std::span bytes(reinterpret_cast<const char*>(given), given->struct_size);
  if (std::ranges::any_of(bytes.subspan(sizeof(Struct)), [](char byte) { return byte != 0; }))
    reject("it uses fields of {} that came after this temper; use a newer temper", name);
  return *given;
}

// The loader crashes on a library that is cut short. Linkers put the table of sections last.
void check_whole(const std::string& image) {
  Elf64_Ehdr header{};
  image.copy(reinterpret_cast<char*>(&header), sizeof(header));
  const uint64_t end = header.e_shoff + uint64_t{header.e_shnum} * header.e_shentsize;
  if (header.e_ident[EI_CLASS] == ELFCLASS64 && end > image.size())
    reject("it is cut short: it has {} bytes of {}", image.size(), end);
}

const TemperPlugin& open_plugin(const Path& library) {
  void* handle = dlopen(library.c_str(), RTLD_NOW | RTLD_LOCAL);
  if (handle == nullptr)
    reject("it can't be loaded: {}", replace_all(dlerror(), library.string() + ": ", ""));
  const auto entry = reinterpret_cast<decltype(&temper_plugin)>(dlsym(handle, "temper_plugin"));
  if (entry == nullptr)
    reject("it is not a plugin: it has no function temper_plugin, as TEMPER_PLUGIN defines");
  const TemperPlugin* plugin = entry();
  if (plugin != nullptr && plugin->abi != TEMPER_PLUGIN_ABI) {
    reject("it was built for version {} of the plugin interface, but this temper has version {}; {}",
           plugin->abi, TEMPER_PLUGIN_ABI,
           plugin->abi > TEMPER_PLUGIN_ABI ? "use a newer temper, or build it with this one's temper/plugin.h"
                                           : "build it again with this one's temper/plugin.h");
  }
  return checked_struct(plugin, "TemperPlugin");
}

}  // namespace

// A program that can be loaded anywhere has the same ELF type, but also an entry point. Older linkers gave
// libraries one too.
bool is_shared_library(const Path& path) {
  Elf64_Ehdr header{};
  return !is_stream(path) && std::ifstream(path).read(reinterpret_cast<char*>(&header), sizeof(header)) &&
         std::memcmp(header.e_ident, ELFMAG, SELFMAG) == 0 && header.e_type == ET_DYN &&
         (header.e_entry == 0 || path.extension() == ".so");
}

bool is_cxx_source(const Path& path) {
  return path.extension() == ".cpp" || path.extension() == ".cc" || path.extension() == ".cxx";
}

Path compile_plugin(const Path& source) {
  const std::pair<const char*, const char*> header[] = {
#include "plugin_header.inc"
  };
  const CacheEntry headers = cached_header("temper/plugin.h", header[0].second);
  // Each new worker loads the library again, so it must stay in the cache for as long as this process runs.
  static std::vector<CacheEntry> in_use;
  try {
    in_use.push_back(
        compile_library("", {"-std=c++20", "-O3", "-march=native", "-falign-functions=64", "-falign-loops=64",
                             "-fvisibility=hidden", "-I", headers.path(), "-include", resolved(source)}));
    return in_use.back().path();
  } catch (const RunError& error) {
    reject("{}", error.what());
  }
}

void add_plugin_library(Registry& registry, const Path& library) {
  const Path path = resolved(library);
  const std::string image = read_file(path, max_library_bytes);
  check_whole(image);
  const std::string build = digest(image);
  if (registry.has_plugin(build)) return;
  const TemperPlugin& plugin = open_plugin(path);
  if (plugin.failure != nullptr) reject("it failed to start: {}", printable(plugin.failure));
  std::vector<Addition> additions;
  for (const TemperImplementation* given :
       checked_list(plugin.implementations, plugin.implementation_count, "implementations"))
    additions.push_back(adapt_implementation(registry.ops(), checked_struct(given, "TemperImplementation")));
  registry.add_plugin({path, build}, std::move(additions));
}

}  // namespace temper::inline schedules
