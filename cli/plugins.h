// What --plugin names.
#pragma once

#include "cli/flags/flags.h"
#include "core/system/file.h"
#include "schedules/dispatch/registry.h"

namespace temper::cli {

// Whether the file is of a kind that `load_plugin` takes. This runs none of it.
bool is_plugin_file(const Path& path);

// Adds the implementations of a shared library, a C++ source or a kernel file. Workers load theirs through
// this too.
void load_plugin(Registry& registry, const Path& path);

// Gives --plugin to every command that `flags` has so far, and loads what it names before one runs.
void declare_plugins(Flags& flags, Registry& registry);

// In a worker. Fails if one is no longer the build that its parent loaded.
void load_same_plugins(Registry& registry, std::span<const Plugin> plugins);

// What the trial store tells builds apart by, beside the binary. Empty with no plugins.
std::string plugin_fingerprint(const Registry& registry);

}  // namespace temper::cli
