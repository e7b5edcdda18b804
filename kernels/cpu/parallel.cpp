// Each slot first does its own run of tasks, so that from call to call a core meets the data that is in its
// cache. Then it takes what the others have not started, so that a slow or sleeping thread holds nobody up.
#include "kernels/cpu/parallel.h"

#include <oneapi/tbb/parallel_for.h>
#include <oneapi/tbb/task_group.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <chrono>
#include <exception>
#include <optional>
#include <thread>
#include <utility>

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

struct TaskLoop {
  FunctionRef<void(Range)> body;
  int64_t count;
  int64_t tasks;
  int64_t slots;

  int64_t first_task(int64_t slot) const { return part_start(tasks, slots, slot); }
  void run(int64_t task, int64_t slot) const {
    body({part_start(count, tasks, task), part_start(count, tasks, task + 1), slot});
  }
};

void run_lone_loop(const TaskLoop& loop) {
  struct alignas(cache_line_bytes) Queue {
    int64_t next;
    int64_t end;
  };
  std::array<Queue, max_threads> queues;
  for (int64_t slot = 0; slot < loop.slots; ++slot)
    queues[slot] = {loop.first_task(slot), loop.first_task(slot + 1)};

  void* const start = &queues[0];
  void* const end = &queues[1];
  const auto drain = [&](int64_t slot) {
    happens_after(start);
    for (int64_t turn = 0; turn < loop.slots; ++turn) {
      Queue& queue = queues[(slot + turn) % loop.slots];
      const std::atomic_ref next(queue.next);
      while (next.load(std::memory_order_relaxed) < queue.end) {
        if (const int64_t task = next.fetch_add(1, std::memory_order_relaxed); task < queue.end)
          loop.run(task, slot);
      }
    }
    happens_before(end);
  };
  happens_before(start);
  tbb::parallel_for(int64_t{0}, loop.slots, drain, tbb::static_partitioner());
  happens_after(end);
}

// Waits for another thread: at first by spinning, and then by offering the processor to whatever else could
// run there.
class Backoff {
 public:
  void pause() {
    if (spins_ < most_spins) {
      ++spins_;
#ifdef __x86_64__
      __builtin_ia32_pause();
#endif
      return;
    }
    if (since_ == Clock::time_point()) since_ = Clock::now();
    std::this_thread::yield();
  }

  // About as long as oneTBB's own workers look for work before they sleep.
  bool has_waited_long() const {
    return since_ != Clock::time_point() && Clock::now() - since_ > std::chrono::microseconds(200);
  }

 private:
  using Clock = std::chrono::steady_clock;
  static constexpr int most_spins = 128;  // A few microseconds.

  int spins_ = 0;
  Clock::time_point since_;
};

// The caller has slot 0. Each other slot has a helper: a task in the caller's arena that watches the slot's
// queue. The caller waits only for tasks that have been taken, so a helper that never starts costs nothing.
class Team {
 public:
  Team() { current = this; }
  Team(const Team&) = delete;
  Team& operator=(const Team&) = delete;

  ~Team() {
    current = nullptr;
    if (!helpers_) return;
    is_dismissed_.store(true, std::memory_order_relaxed);
    helpers_->wait();
  }

  static inline thread_local Team* current = nullptr;

  // A loop inside a task can't have the team.
  bool is_free() const { return !is_busy_; }

  void run(const TaskLoop& loop) {
    if (!helpers_) helpers_.emplace();
    for (; used_slots_ < loop.slots; ++used_slots_) queues_[used_slots_].offer = {};
    is_busy_ = true;
    happens_before(&is_dismissed_);
    for (int64_t slot = loop.slots - 1; slot >= 0; --slot) post(loop, slot);
    take_tasks(0, loop.slots);
    for (int64_t slot = 0; slot < loop.slots; ++slot) {
      const std::atomic_ref unfinished(queues_[slot].unfinished);
      for (Backoff backoff; unfinished.load(std::memory_order_acquire) != 0;) backoff.pause();
    }
    happens_after(&has_failed_);
    is_busy_ = false;
    if (failure_) {
      has_failed_ = false;
      std::rethrow_exception(std::exchange(failure_, nullptr));
    }
  }

 private:
  // It changes as a whole, so a helper that was held up for several loops can't take a task by mistake, and
  // one can't leave just as tasks come.
  struct alignas(uint64_t) Offer {
    uint16_t next;
    uint16_t end;
    uint16_t slots;
    uint16_t has_helper;
  };

  struct alignas(cache_line_bytes) Queue {
    Offer offer;
    int64_t unfinished;
    const TaskLoop* loop;  // Only for a thread that has taken a task.
  };

  void post(const TaskLoop& loop, int64_t slot) {
    Queue& queue = queues_[slot];
    const Offer offer{static_cast<uint16_t>(loop.first_task(slot)),
                      static_cast<uint16_t>(loop.first_task(slot + 1)), static_cast<uint16_t>(loop.slots), 1};
    queue.loop = &loop;
    queue.unfinished = offer.end - offer.next;
    const Offer last = std::atomic_ref(queue.offer).exchange(offer, std::memory_order_acq_rel);
    if (last.has_helper == 0 && slot != 0) helpers_->run([this, slot] { help(slot); });
  }

  void take_tasks(int64_t slot, int64_t slots) {
    for (int64_t turn = 0; turn < slots; ++turn) {
      Queue& queue = queues_[slot + turn < slots ? slot + turn : slot + turn - slots];
      const std::atomic_ref shared(queue.offer);
      for (Offer seen = shared.load(std::memory_order_relaxed); seen.next < seen.end && slot < seen.slots;) {
        Offer rest = seen;
        ++rest.next;
        if (!shared.compare_exchange_weak(seen, rest, std::memory_order_acquire, std::memory_order_relaxed))
          continue;
        run_task(queue, seen.next, slot);
        seen = shared.load(std::memory_order_relaxed);
      }
    }
  }

  void run_task(Queue& queue, int64_t task, int64_t slot) {
    happens_after(&is_dismissed_);
    try {
      queue.loop->run(task, slot);
    } catch (...) {
      if (!has_failed_.exchange(true)) failure_ = std::current_exception();
    }
    happens_before(&has_failed_);
    std::atomic_ref(queue.unfinished).fetch_sub(1, std::memory_order_release);
  }

  void help(int64_t slot) {
    const std::atomic_ref own(queues_[slot].offer);
    for (Backoff backoff; !is_dismissed_.load(std::memory_order_relaxed);) {
      Offer seen = own.load(std::memory_order_acquire);
      if (seen.next < seen.end) {
        take_tasks(slot, seen.slots);
        backoff = {};
      } else if (backoff.has_waited_long() && own.compare_exchange_strong(seen, Offer{})) {
        return;
      } else {
        backoff.pause();
      }
    }
  }

  std::array<Queue, max_threads> queues_;
  alignas(cache_line_bytes) std::atomic<bool> is_dismissed_ = false;
  alignas(cache_line_bytes) std::atomic<bool> has_failed_ = false;
  bool is_busy_ = false;
  int64_t used_slots_ = 0;
  std::exception_ptr failure_;
  std::optional<tbb::task_group> helpers_;
};

}  // namespace

void run_tasks(Sharing sharing, int64_t count, FunctionRef<void(Range)> body) {
  const int64_t tasks = std::min({sharing.total_tasks(), count, int64_t{UINT16_MAX}});
  const TaskLoop loop{body, count, tasks, std::min({sharing.threads, tasks, int64_t{max_threads}})};
  Team* const team = Team::current;
  team != nullptr && team->is_free() ? team->run(loop) : run_lone_loop(loop);
}

void with_team(FunctionRef<void()> kernels) {
  if (Team::current != nullptr) return kernels();
  Team team;  // NOLINT(misc-const-correctness): the loops change it.
  kernels();
}

}  // namespace temper::cpu
