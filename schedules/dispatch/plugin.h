// What the registry remembers of a loaded plugin, so that worker processes can load the same one.
#pragma once

#include "core/text.h"

namespace temper::inline schedules {

// A file of the user's that has added implementations to a registry.
struct Plugin {
  std::string path;       // What another process loads to get the same. It is absolute.
  std::string build;      // The digest of all that its code comes from.
  Names implementations;  // The registry fills this in.
};

}  // namespace temper::inline schedules
