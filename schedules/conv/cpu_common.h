// What the CPU schedules of convolution share: how a kernel is made, and how its weights are packed.
#pragma once

#include "kernels/cpu/conv/conv.h"
#include "schedules/conv/conv.h"
#include "schedules/cpu/common.h"
#include "schedules/ops/schema_parts.h"

namespace temper::inline schedules {

cpu::Conv conv_of(const Workload& workload, const Knobs& knobs);

// Packs the constant weights, once for all the plans whose `form` is the same.
Pack pack_conv_weights(const Workload& workload, const std::string& form, int64_t floats,
                       Constants& constants, const cpu::Microkernels& microkernels,
                       FunctionRef<void(const float*, float*)> pack);

// `form` must say all that the packed weights depend on, besides the op and its attributes other than pads
// and layouts. `more` are further arguments of the kernel's constructor.
template <class Kernel, class KernelKnobs, class... More>
Plan conv_plan(const Workload& workload, const cpu::Conv& conv, const KernelKnobs& knobs,
               const std::string& form, Constants& constants, const cpu::Microkernels& microkernels,
               const More&... more) {
  if (!conv.is_packed) return plan_for<Kernel>(conv, knobs, microkernels, more...);
  Kernel kernel(conv, knobs, microkernels, more...);
  const Pack pack =
      pack_conv_weights(workload, form, kernel.packed_floats(), constants, microkernels,
                        [&](const float* weights, float* packed) { kernel.pack(weights, packed); });
  Plan plan = plan_on_pack(std::move(kernel), pack);
  plan.source = spelling::source_of<Kernel>(conv, knobs, microkernels, more...);
  return plan;
}

}  // namespace temper::inline schedules
