// What the CPU schedules have in common, above all the knobs that share work among threads.
#pragma once

#include <algorithm>
#include <array>

#include "kernels/cpu/tensors.h"
#include "schedules/cpu/kernel_provider.h"
#include "schedules/cpu/kernel_source.h"
#include "schedules/dispatch/extents.h"
#include "schedules/ops/fusion.h"

namespace temper::inline schedules {

Knob thread_counts(const Target& target);

// `threads` and `tasks`, followed by `knobs`.
Space shared_space(const Target& target, std::vector<Knob> knobs = {});

// As many threads as the work can pay for, with `knobs`. `flops_a_ns` is about what one core does.
Knobs shared_defaults(const Workload& workload, const Target& target, double flops_a_ns, Knobs knobs = {});

cpu::Sharing sharing_of(const Knobs& knobs);

inline cpu::Tensors tensors_of(const Call& call) {
  return {call.inputs, call.outputs.front(), call.workspace, call.extents, call.outputs.subspan(1)};
}

template <class Kernel>
Plan plan_of(Kernel kernel) {
  const int64_t workspace_bytes = kernel.workspace_bytes();
  return {workspace_bytes, [kernel = std::move(kernel)](const Call& call) { kernel(tensors_of(call)); }};
}

// For a kernel that reads the parts of `pack` in place of the inputs that it has consumed.
template <class Kernel>
Plan plan_on_pack(Kernel kernel, const Pack& pack) {
  Plan plan{.workspace_bytes = kernel.workspace_bytes(), .pack = pack};
  plan.call = [kernel = std::move(kernel), pack](const Call& call) {
    std::array<const void*, max_inputs> inputs;
    std::copy(call.inputs.begin(), call.inputs.end(), inputs.begin());
    for (const Pack::Part& part : pack.parts) inputs[part.input] = pack.memory->data() + part.offset;
    cpu::Tensors tensors = tensors_of(call);
    tensors.inputs = {inputs.data(), call.inputs.size()};
    kernel(tensors);
  };
  return plan;
}

// For one of temper's own kernels, which can be exported too.
template <class Kernel, class... Arguments>
Plan plan_for(const Arguments&... arguments) {
  Plan plan = plan_of(Kernel(arguments...));
  plan.source = spelling::source_of<Kernel>(arguments...);
  return plan;
}

Knob unroll_knob();

struct KnobWithDefault {
  Knob knob;
  Value fallback;
};

using OwnKnobs = std::vector<KnobWithDefault>;

// Whether a thread's share of the tensors is still in its L2 cache at the next call.
bool stays_in_l2(const Workload& workload, const Target& target);

// Prefetches cost a little where the data is near already. A kernel with arithmetic to overlap gains from
// them once it has left L2. One that only streams gains only in memory, since the processor's own prefetchers
// keep up with L3.
enum class Intensity : uint8_t { streams, computes };
KnobWithDefault prefetch_knob(const Workload& workload, const Target& target,
                              Intensity intensity = Intensity::computes);
int64_t prefetched_floats(const Knobs& knobs);

// A schedule with no constants to pack, and no rules between its knobs.
struct PlainSchedule {
  std::string summary;
  double flops_a_ns;
  // What temper's own microkernels can be tuned with. A library's microkernels have only the thread knobs.
  OwnKnobs (*own_knobs)(const Workload&, const Target&) = nullptr;
  Plan (*prepare)(const Workload&, const Knobs&, const cpu::Microkernels&);
  std::optional<KernelSizes> (*kernel_sizes)(const Workload&) = nullptr;
};

Implementation implement(const KernelProvider& provider, const PlainSchedule& schedule);

// A knob that only some providers or shapes have; 1 without it.
int64_t knob_or_one(const Knobs& knobs, std::string_view name);

}  // namespace temper::inline schedules
