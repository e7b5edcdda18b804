// Loads a user's own implementations into a registry. It is in this layer because a plugin may be a kernel
// file.
#pragma once

#include "core/system/file.h"
#include "schedules/dispatch/registry.h"

namespace temper::tuner {

// Whether the file is of a kind that `load_plugin` takes. This runs none of it.
bool is_plugin_file(const Path& path);

// Adds the implementations of a shared library, a C++ source or a kernel file.
void load_plugin(Registry& registry, const Path& path);

// Identifies this binary and the registry's plugins. Trials and shards of another build are not trusted.
std::string build_of(const Registry& registry);

}  // namespace temper::tuner
