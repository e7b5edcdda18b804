// C++ text to a shared library for this machine, with the user's compiler: $CXX, or else c++.
#pragma once

#include "core/cache/cache.h"
#include "core/text.h"

namespace temper {

// The first line of the compiler's --version. Rejects if it can't be run.
const std::string& cxx_name();

// Gives the library's entry in the cache. It is compiled again only when the text, the flags, the
// compiler, the processor or a header other than the system's has changed. Each flag is one argument, and
// they follow the text, so that -l works. Throws RunError with what the compiler printed.
CacheEntry compile_library(const std::string& text, const Names& flags);

// Puts a file with that relative name in a folder of the cache that has no other, and gives the folder.
CacheEntry cached_header(const Path& name, std::string_view text);

}  // namespace temper
