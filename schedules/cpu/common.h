// What the CPU schedules have in common, above all the knobs that share work among threads.
#pragma once

#include "kernels/cpu/matmul_partition.h"
#include "schedules/cpu/flavour.h"

namespace temper {

// `threads` and `tasks`, followed by `knobs`.
Space shared_space(const Target& target, std::vector<Knob> knobs = {});

// As many threads as the work can pay for, with `knobs`. `flops_a_ns` is about what one core does.
Knobs shared_defaults(const Workload& workload, const Target& target, double flops_a_ns, Knobs knobs = {});

cpu::Sharing sharing_of(const Knobs& knobs);

// `split`, for matrix products.
void add_split_knob(Space& space);
cpu::Split split_of(const Knobs& knobs);
cpu::MatmulTensors matmul_tensors(const Call& call);

Knob unroll_knob();

struct KnobWithDefault {
  Knob knob;
  Value fallback;
};

using OwnKnobs = std::vector<KnobWithDefault>;

// A schedule with no constants to pack, and no rules between its knobs.
struct PlainSchedule {
  std::string summary;
  double flops_a_ns;
  // What temper's own leaves can be tuned with. A library's leaves have only the thread knobs.
  OwnKnobs (*own_knobs)(const Workload&, const Target&);
  Plan (*prepare)(const Stage&, const Knobs&, const cpu::Leaves&);
};

Implementation implement(const Flavour& flavour, const PlainSchedule& schedule);

// A knob that only some flavours or shapes have; 1 without it.
int64_t knob_or_one(const Knobs& knobs, std::string_view name);

}  // namespace temper
