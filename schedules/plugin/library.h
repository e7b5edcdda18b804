// Loads a shared library that was written against temper/plugin.h.
#pragma once

#include "core/system/file.h"
#include "schedules/dispatch/registry.h"

namespace temper::inline schedules {

// Whether the file is a shared library, as opposed to a program or a text.
bool is_shared_library(const Path& path);

// Whether the file's name is that of a C++ source.
bool is_cxx_source(const Path& path);

// Compiles it for this processor, with temper's own copy of the header. Gives the library, in the cache.
Path compile_plugin(const Path& source);

// This runs the library's code, and it stays loaded for good. Rejects what is no plugin, is of another
// version, or describes itself wrongly.
void add_plugin_library(Registry& registry, const Path& library);

}  // namespace temper::inline schedules
