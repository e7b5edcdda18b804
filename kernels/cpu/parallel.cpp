#include "kernels/cpu/parallel.h"

#include <oneapi/tbb/parallel_for.h>

#include <algorithm>
#include <array>
#include <atomic>

#include "core/arithmetic.h"
#include "core/system/memory.h"
#include "core/system/processor.h"

#ifdef TEMPER_TELLS_TSAN
#include <sanitizer/tsan_interface.h>
#endif

namespace temper::cpu {
namespace {

// ThreadSanitizer can't see into oneTBB's library. So it is kept out of this file too, and told what a loop
// orders.
#ifdef TEMPER_TELLS_TSAN
void happens_before(void* event) { __tsan_release(event); }
void happens_after(void* event) { __tsan_acquire(event); }
#else
void happens_before(void* /*event*/) {}
void happens_after(void* /*event*/) {}
#endif

}  // namespace

// Each slot first does its own run of tasks, so that from call to call a core meets the data that is in its
// cache. Then it takes what the others have not started, so that a slow or sleeping thread holds nobody up.
void run_tasks(Sharing sharing, int64_t count, FunctionRef<void(Range)> body) {
  const int64_t tasks = std::min(sharing.total_tasks(), count);

  struct alignas(cache_line_bytes) Queue {
    int64_t next;
    int64_t end;
  };
  std::array<Queue, max_threads> queues;
  const int64_t slots = std::min({sharing.threads, tasks, std::ssize(queues)});
  for (int64_t slot = 0; slot < slots; ++slot) {
    queues[slot] = {part_start(tasks, slots, slot), part_start(tasks, slots, slot + 1)};
  }

  void* const start = &queues[0];
  void* const end = &queues[1];
  const auto drain = [&](int64_t slot) {
    happens_after(start);
    for (int64_t turn = 0; turn < slots; ++turn) {
      Queue& queue = queues[(slot + turn) % slots];
      const std::atomic_ref next(queue.next);
      while (next.load(std::memory_order_relaxed) < queue.end) {
        const int64_t task = next.fetch_add(1, std::memory_order_relaxed);
        if (task < queue.end)
          body({part_start(count, tasks, task), part_start(count, tasks, task + 1), slot});
      }
    }
    happens_before(end);
  };
  happens_before(start);
  tbb::parallel_for(int64_t{0}, slots, drain, tbb::static_partitioner());
  happens_after(end);
}

}  // namespace temper::cpu
