#include "tuner/plugins.h"

#include <unistd.h>

#include <algorithm>

#include "core/system/file_uses.h"
#include "import/sources.h"
#include "measure/timing/ceilings.h"
#include "schedules/plugin/library.h"
#include "tuner/problems/kernel/op_implementation.h"
#include "tuner/store/trial_store.h"

namespace temper::tuner {

bool is_plugin_file(const Path& path) {
  return is_shared_library(path) || is_cxx_source(path) || importer::is_kernel_file(path);
}

void load_plugin(Registry& registry, const Path& path) {
  if (path.empty()) reject("--plugin is empty");
  note_input(path);
  rejecting_at("plugin " + path.string(), [&] {
    if (access(path.c_str(), R_OK) != 0) reject("it can't be read: {}", system_error_text());
    if (!is_plugin_file(path))
      reject("it is neither a shared library, a C++ source (.cpp, .cc or .cxx) nor a kernel file");
    if (is_shared_library(path) || is_cxx_source(path)) {
      add_plugin_library(registry, is_cxx_source(path) ? compile_plugin(path) : path);
    } else {
      t1::add_kernel_file(registry, t1::read_kernel_file(path));
    }
    if (std::ranges::count(registry.implementation_names(), measure::copy_peer) != 0)
      reject("the name {} is that of a peer of bench", quote(measure::copy_peer));
  });
}

std::string build_of(const Registry& registry) {
  Names builds;
  for (const Plugin& plugin : registry.plugins()) builds.push_back(", plugin " + plugin.build);
  std::ranges::sort(builds);
  return build_fingerprint() + join(builds, "");
}

}  // namespace temper::tuner
