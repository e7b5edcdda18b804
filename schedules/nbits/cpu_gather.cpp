#include "kernels/cpu/nbits/gather.h"

#include "schedules/cpu/common.h"
#include "schedules/nbits/nbits.h"

namespace temper::inline schedules {

Implementation gather_quantized_rows(const KernelProvider& provider) {
  const auto prepare = [](const Workload& workload, const Knobs& knobs,
                          const cpu::Microkernels& microkernels) {
    return plan_for<cpu::QuantizedGather>(gather_quantized_shape(workload.anchor()),
                                          fusion_of(workload).after, sharing_of(knobs), microkernels);
  };
  return implement(provider,
                   {.summary = "dequantises each row as it is taken", .flops_a_ns = 4, .prepare = prepare});
}

}  // namespace temper::inline schedules
