// Makes sure that each side runs its own code. A copy of a program still loads shared libraries from where
// the original was built or installed, and a change in those would then pass unseen.
#pragma once

#include "bench/gate/findings.h"
#include "bench/gate/live/process_facts.h"

namespace temper::gate {

struct SideFiles {
  Path named;  // By the user. It may be a script that starts the program, or a plugin.
  MappedFiles mapped;
};

// Rejects a side that loads a library from the other's folder, or one from elsewhere in place of the build of
// it in its own. The shell patterns in `allowed` are exempt. Gives the other libraries of which both load one
// copy.
Names check_libraries(const Both<SideFiles>& sides, const Names& allowed);

}  // namespace temper::gate
