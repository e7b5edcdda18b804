// Runs a grid on one host thread: a block at a time, with a fiber for each of its threads. Each warp goes as
// far as it can before the next has a turn, which is the order that a missing barrier likes least.
#pragma once

#include <array>
#include <boost/context/fiber.hpp>
#include <deque>
#include <span>

#include "device/emulator/hooks.h"
#include "device/emulator/memory.h"
#include "device/gpu/source.h"

namespace temper::emulate {

// Work that a thread has started in the background. It is done as late as it may be: when it is waited for.
template <class Work>
struct Background {
  std::vector<Work> open;
  std::deque<std::vector<Work>> groups;

  void commit() { groups.push_back(std::exchange(open, {})); }

  template <class Finish>
  void wait(size_t pending, Finish finish) {
    for (; groups.size() > pending; groups.pop_front()) {
      for (const Work& work : groups.front()) finish(work);
    }
  }
};

struct AsyncCopy {
  void* to;
  int bytes;
  std::array<std::byte, 16> data;
};

struct Gate {
  int64_t count = 0;
  int64_t awaited = 0;
  int64_t awaited_bytes = 0;
  uint64_t phase = 0;
};

class Machine {
 public:
  using Contribution = std::array<uint32_t, 6>;

  struct Thread {
    boost::context::fiber fiber;
    const uint64_t* counter = nullptr;  // It waits while this is `seen`.
    uint64_t seen = 0;
    const char* waits_for = "";
    bool is_early = false;
    Background<AsyncCopy> copies;
    Background<TileProduct> products;
  };

  Machine(GlobalMemory& global, const gpu::Launch& launch, int warp);

  // Throws DeviceError at the first thing that a GPU would not forgive.
  void run(Entry* entry, const void* arguments);

  // The rest is for the hooks, which run in a thread's fiber.
  static Machine& running();
  unsigned thread_index() const { return hooks_.thread; }
  unsigned lane() const { return hooks_.thread % warp_; }
  Thread& thread() { return threads_[hooks_.thread]; }
  SharedMemory& shared() { return shared_; }
  std::map<const void*, Gate>& gates() { return gates_; }

  [[noreturn]] void fault(const std::string& violation);
  void access(const void* address, int bytes, bool writes);
  void wait_for_change(const uint64_t& counter, const char* what);
  void barrier(int line);

  // Waits for the whole warp, and gives what each lane brought.
  std::span<const Contribution> exchange(const Contribution& mine);

 private:
  struct Warp {
    uint64_t round = 0;
    int arrived = 0;
    std::array<std::array<Contribution, 64>, 2> brought{};  // A lane may be a round ahead of another.
  };

  void run_block(Entry* entry, const void* arguments);
  bool advance_warp(size_t warp);

  GlobalMemory& global_;
  gpu::Launch launch_;
  int warp_;
  SharedMemory shared_;
  Hooks hooks_;
  boost::context::fiber scheduler_;
  std::vector<Warp> warps_;
  std::map<const void*, Gate> gates_;
  uint64_t barriers_passed_ = 0;
  int64_t at_barrier_ = 0;
  int barrier_line_ = 0;
  std::string fault_;
  std::vector<Thread> threads_;
};

Hooks make_hooks();

// A tile map, as the emulator's driver encodes it.
struct EncodedMap {
  const std::byte* tensor;
  gpu::TileMap map;
};

}  // namespace temper::emulate
