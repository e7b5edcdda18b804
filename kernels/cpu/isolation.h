// Keeps a thread from taking up the tasks of temper's caller.
#pragma once

#include "core/function_ref.h"

namespace temper::cpu {

// While `body` waits for its own parallel work, this thread runs no other.
void in_isolation(FunctionRef<void()> body);

}  // namespace temper::cpu
