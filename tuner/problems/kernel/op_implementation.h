// Makes a kernel file with "Implements" one more implementation of the built-in op that it names, so that it
// competes with temper's own and can reach the table.
#pragma once

#include "schedules/dispatch/registry.h"
#include "tuner/problems/kernel/file/kernel_file.h"

namespace temper::tuner::t1 {

// Rejects a file that names no op, or whose arguments don't fit that op's.
void add_kernel_file(Registry& registry, KernelFile file);

}  // namespace temper::tuner::t1
