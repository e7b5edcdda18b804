// Runs a pass through its references, for a family whose kernels are not written yet.
#pragma once

#include "schedules/cpu/common.h"
#include "schedules/ops/oracle.h"

namespace temper::inline schedules {

inline Implementation by_reference(const KernelProvider& provider) {
  const auto prepare = [](const Workload& workload, const Knobs&, const cpu::Microkernels&) {
    return Plan{0, [workload](const Call& call) {
                  std::vector<reference::Input> inputs;
                  for (const TensorType& type : workload.inputs())
                    inputs.push_back({call.inputs[inputs.size()], type.dtype});
                  const std::vector<Oracle> oracles = make_oracles(workload, inputs, false);
                  const std::vector<TensorType> outputs = workload.outputs();
                  for (size_t output = 0; output < outputs.size(); ++output) {
                    for (int64_t i = 0, count = outputs[output].elements(); i < count; ++i)
                      write_element(call.outputs[output], outputs[output].dtype, i, oracles[output](i).value);
                  }
                }};
  };
  return with_further_outputs(
      implement(provider, {.summary = "the reference", .flops_a_ns = 1, .prepare = prepare}));
}

}  // namespace temper::inline schedules
