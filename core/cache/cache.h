// Where temper keeps what it has compiled. Any of it may be deleted between runs.
#pragma once

#include "core/system/file.h"

namespace temper {

// Stands for the bytes: the same on every machine and in every build, and fit for a file's name.
std::string digest(std::string_view bytes);

// That folder of $XDG_CACHE_HOME/temper, or of ~/.cache/temper. It may not exist yet.
Path cache_folder(std::string_view name);

}  // namespace temper
