// What every CPU kernel's driver starts from: the memory of a call, and the layout of its scratch space.
//
// A kernel is a class. Its constructor works out all that it can from the shapes and knobs, `workspace_bytes`
// says how much scratch space a call needs, and `operator()` runs one. A call allocates nothing and changes
// no member, so several threads may make calls at once.
#pragma once

#include "core/arithmetic.h"
#include "core/system/memory.h"
#include "kernels/cpu/chain/chain.h"
#include "kernels/cpu/parallel.h"

namespace temper::cpu {

// The memory of one call.
struct Tensors {
  Inputs inputs;
  void* y;
  void* workspace;
  // Sizes that stand in for some that the kernel was made for, and are no larger. Each kernel's header says
  // which it takes, if any. Empty for a call at the kernel's own sizes.
  std::span<const int64_t> extents;
  std::span<void* const> further_outputs;  // Those after y, of an op that has several.

  int64_t extent(size_t number, int64_t own) const { return extents.empty() ? own : extents[number]; }
};

// Lays out a workspace. Every part starts on a cache line.
class Workspace {
 public:
  struct Part {
    int64_t offset = 0;
    int64_t slot_floats = 0;

    float* in(const Tensors& tensors, int64_t slot = 0) const {
      return static_cast<float*>(tensors.workspace) + offset + slot * slot_floats;
    }
  };

  // Room for that many floats, once for each slot.
  Part add(int64_t floats, int64_t slots = 1) {
    const Part part{floats_, round_up(floats, cache_line_bytes / float_bytes)};
    floats_ += slots * part.slot_floats;
    return part;
  }

  int64_t bytes() const { return floats_ * float_bytes; }

 private:
  int64_t floats_ = 0;
};

// About how many floats a kernel takes through a chain at a time: half of an L1 cache.
constexpr int64_t staged_floats = 4096;

}  // namespace temper::cpu
