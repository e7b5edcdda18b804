// How a chain is run: as few passes over memory as its ops allow.
//
// A pass has at most one op that needs a kernel of its own, its anchor. Elementwise ops after the anchor run
// on each block of its result. Those before it run on each block of its input, if it reads that input only
// once; so do transposes, slices and expand, which only change how the inputs before them are read. Only an
// anchor can have further outputs, and nothing is fused with those.
#pragma once

#include "kernels/program.h"
#include "schedules/ops/workload.h"

namespace temper::inline schedules {

struct Pass {
  // It stands alone: the previous pass's result is an ordinary input of its first stage. A float result that
  // passes hand to each other is f32, as it would be if they were fused.
  Workload work;
  std::optional<size_t> previous;  // Which of its inputs that result is.
  std::string reason;              // Why it is not fused with the pass before.
};

std::vector<Pass> split_into_passes(const Workload& workload, bool fuses = true);

// The pass that should take the longest. It is the one that is tuned.
size_t main_pass(std::span<const Pass> passes);

struct Anchored {
  std::vector<Pass> passes;
  size_t main = 0;
};

// One pass as several, for a kernel that fuses nothing. The main one is the anchor alone.
Anchored split_around_anchor(const Workload& pass);

// Whether an elementwise stage computes on integers, and so not in f32.
bool is_integer_stage(const Stage& stage);

// Whether the pass has no anchor. A view that only elementwise ops follow is its own anchor, since it can
// then be copied in tiles, and in any dtype.
bool is_one_program(const Workload& pass);

// The programs around the anchor of one pass. Without an anchor, the whole pass is `after`.
Fusion fusion_of(const Workload& pass);

}  // namespace temper::inline schedules
