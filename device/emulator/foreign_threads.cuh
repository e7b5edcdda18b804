// The threads of a user's CUDA or HIP kernel: their indices, barriers and warps. It comes after hooks.h and
// unpack.h. As on a GPU, nothing waits for a thread that has returned.
#include <stdint.h>
#include <string.h>

struct uint3 {
  unsigned x, y, z;
};
using dim3 = uint3;

// NOLINTBEGIN(readability-identifier-naming)
static uint3 threadIdx, blockIdx, blockDim, gridDim;
static int warpSize;
// NOLINTEND(readability-identifier-naming)

namespace temper {

constexpr unsigned most_threads = 1024;
constexpr unsigned shared_guard_bytes = 4096;

struct Lane {
  uint64_t mask, value;  // What it brings to an exchange,
  unsigned source;
  uint64_t taken, ballot;  // and what it gets.
  uint64_t exchanges;
};

struct Warp {
  uint64_t running, exchanging;  // A lane at a barrier is not running.
  uint64_t at_barrier;
};

static struct {
  const emulate::Hooks* hooks;
  unsigned alive, arrived, votes, tally;
  uint64_t barriers;
  Lane lanes[most_threads];
  Warp warps[most_threads / 32];
  alignas(1024) char shared[256 << 10];
} block;

struct SharedMemory {
  template <class T>
  operator T*() const {
    return reinterpret_cast<T*>(block.shared);
  }
};

inline uint3 place_of(unsigned number, uint3 sizes) {
  return {number % sizes.x, number / sizes.x % sizes.y, number / sizes.x / sizes.y};
}

inline unsigned lane() { return block.hooks->thread % warpSize; }
inline uint64_t lane_bit() { return uint64_t{1} << lane(); }
inline Warp& warp() { return block.warps[block.hooks->thread / warpSize]; }

inline void wait_while_same(const uint64_t& counter, uint64_t seen, const char* what) {
  const uint3 own = threadIdx;
  if (counter == seen) block.hooks->wait_for_change(counter, what);
  threadIdx = own;
}

// Ends each exchange of this warp, and the barrier, that has nobody left to wait for.
inline void release() {
  Lane* const lanes = block.lanes + block.hooks->thread - lane();
  for (uint64_t unseen = warp().exchanging; unseen != 0;) {
    const int first = __builtin_ctzll(unseen);
    const uint64_t group = (lanes[first].mask & warp().running) | uint64_t{1} << first;
    unseen &= ~group;
    if ((group & ~warp().exchanging) != 0) continue;
    uint64_t ballot = 0;
    for (int i = 0; i < warpSize; ++i) ballot |= uint64_t{lanes[i].value != 0} << i & group;
    for (int i = 0; i < warpSize; ++i) {
      if ((group >> i & 1) == 0) continue;
      // A GPU gives anything at all from a lane that takes no part. All ones is a NaN.
      lanes[i].taken = (group >> lanes[i].source & 1) != 0 ? lanes[lanes[i].source].value : ~uint64_t{0};
      lanes[i].ballot = ballot;
      ++lanes[i].exchanges;
    }
    warp().exchanging &= ~group;
  }
  if (block.arrived == 0 || block.arrived < block.alive) return;
  for (Warp& each : block.warps) each.running |= each.at_barrier, each.at_barrier = 0;
  block.tally = block.votes;
  block.arrived = block.votes = 0;
  ++block.barriers;
}

// Gives how many voted for it.
inline int barrier(bool vote) {
  const uint64_t seen = block.barriers;
  ++block.arrived;
  block.votes += vote;
  warp().running &= ~lane_bit();
  warp().at_barrier |= lane_bit();
  release();
  wait_while_same(block.barriers, seen, "a barrier that others never reach");
  return block.tally;
}

inline const Lane& exchange(uint64_t mask, uint64_t value, unsigned source) {
  Lane& own = block.lanes[block.hooks->thread];
  const uint64_t seen = own.exchanges;
  own.mask = mask, own.value = value, own.source = source;
  warp().exchanging |= lane_bit();
  release();
  wait_while_same(own.exchanges, seen, "an instruction for the warp, which other lanes never reach");
  return own;
}

// `place` is within the lane's group of that width. Outside it, the lane keeps its own value.
template <class T>
T shuffle(uint64_t mask, T value, int place, int width) {
  uint64_t bits = 0;
  memcpy(&bits, &value, sizeof value);
  const unsigned source = place >= 0 && place < width ? lane() / width * width + place : lane();
  memcpy(&value, &exchange(mask, bits, source).taken, sizeof value);
  return value;
}

inline void start_block(const emulate::Hooks* hooks) {
  block.hooks = hooks;
  gridDim = {hooks->grid_sizes[0], hooks->grid_sizes[1], hooks->grid_sizes[2]};
  blockDim = {hooks->block_sizes[0], hooks->block_sizes[1], hooks->block_sizes[2]};
  blockIdx = place_of(hooks->block, gridDim);
  warpSize = hooks->warp;
  block.alive = blockDim.x * blockDim.y * blockDim.z;
  for (unsigned i = 0; i < block.alive; ++i) block.warps[i / warpSize].running |= uint64_t{1} << i % warpSize;
  memset(block.shared, 0xff, hooks->shared_bytes + shared_guard_bytes);
}

template <class Kernel>
void run_thread(Kernel* kernel, const emulate::Hooks* hooks, const void* arguments) {
  if (block.alive == 0) start_block(hooks);
  threadIdx = place_of(hooks->thread, blockDim);
  temper_call(kernel, arguments);
  warp().running &= ~lane_bit();
  --block.alive;
  release();
  const char* const guard = block.shared + hooks->shared_bytes;
  if (block.alive == 0 && (guard[0] != '\xff' || memcmp(guard, guard + 1, shared_guard_bytes - 1) != 0))
    hooks->fault("ends a block that wrote past its SharedMemory");
}

}  // namespace temper
