#include "kernels/cpu/isolation.h"

#include <oneapi/tbb/task_arena.h>

namespace temper::cpu {

void in_isolation(FunctionRef<void()> body) {
  tbb::this_task_arena::isolate([&] { body(); });
}

}  // namespace temper::cpu
