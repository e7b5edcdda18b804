// The one parallel loop of the CPU kernels. oneTBB's headers stay behind it, so an exported project that uses
// one thread needs no oneTBB.
#pragma once

#include <cstdint>

#include "core/function_ref.h"

namespace temper::cpu {

// How a kernel shares its work.
struct Sharing {
  int64_t threads = 1;
  int64_t tasks = 1;  // For each thread. More tasks even out threads that run at different speeds.

  int64_t total_tasks() const { return threads == 1 ? 1 : threads * tasks; }
};

// A task: items [begin, end). No two tasks run at once with the same slot, which is below the thread count,
// so it can index scratch memory.
struct Range {
  int64_t begin;
  int64_t end;
  int64_t slot;
};

// For two tasks or more.
void run_tasks(Sharing sharing, int64_t count, FunctionRef<void(Range)> body);

// Cuts [0, count) into tasks and runs them in the caller's oneTBB arena. One thread means a plain call.
template <class Body>
void parallel_for(Sharing sharing, int64_t count, const Body& body) {
  if (sharing.total_tasks() > 1 && count > 1) return run_tasks(sharing, count, body);
  if (count > 0) body(Range{0, count, 0});
}

// Calls `kernels`, whose loops then share one team: a worker that has come for one of them waits for the
// next, where oneTBB would take microseconds to find it again. It leaves when `kernels` returns, or once no
// loop has come for a short while. With no parallel loop, this starts nothing.
void with_team(FunctionRef<void()> kernels);

}  // namespace temper::cpu
