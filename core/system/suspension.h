// A process that a signal or a debugger has suspended keeps its locks, so waiting for it may never end.
#pragma once

#include <sys/types.h>

#include <optional>

namespace temper {

// False for a process that this one can't see, as in another container.
bool is_suspended(int process);

// The process of this machine that has an flock on the file with that inode, if it is suspended.
std::optional<int> suspended_lock_holder(ino_t inode);

}  // namespace temper
