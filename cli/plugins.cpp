#include "cli/plugins.h"

#include <unistd.h>

#include <algorithm>

#include "core/system/file_uses.h"
#include "measure/timing/ceilings.h"
#include "schedules/plugin/library.h"
#include "tuner/problems/kernel/claim.h"

namespace temper::cli {

bool is_plugin_file(const Path& path) {
  return is_shared_library(path) || is_cxx_source(path) || tuner::t1::is_kernel_file(path);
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
      tuner::t1::add_kernel_file(registry, tuner::t1::read_kernel_file(path));
    }
    if (std::ranges::count(registry.implementation_names(), measure::copy_peer) != 0)
      reject("the name {} is that of a peer of bench", quote(measure::copy_peer));
  });
}

void declare_plugins(Flags& flags, Registry& registry) {
  const auto paths = std::make_shared<Names>();
  for (Flags* command : flags.leaf_commands()) {
    command->repeated("--plugin", "FILE", *paths,
                      "Add the implementations in this shared library, C++ file or kernel file. It is code, "
                      "and runs as you");
  }
  flags.before_run([paths, &registry] {
    for (const std::string& path : *paths) load_plugin(registry, path);
  });
}

void load_same_plugins(Registry& registry, std::span<const Plugin> plugins) {
  for (const Plugin& plugin : plugins) {
    load_plugin(registry, plugin.path);
    if (!registry.has_plugin(plugin.build)) fail("plugin {} has changed since this run began", plugin.path);
  }
}

std::string plugin_fingerprint(const Registry& registry) {
  Names builds;
  for (const Plugin& plugin : registry.plugins()) builds.push_back(", plugin " + plugin.build);
  std::ranges::sort(builds);
  return join(builds, "");
}

}  // namespace temper::cli
