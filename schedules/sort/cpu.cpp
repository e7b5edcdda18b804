#include "kernels/cpu/sort/top_k.h"
#include "schedules/cpu/common.h"
#include "schedules/sort/sort.h"

namespace temper::inline schedules {
namespace {

Plan prepare_top_k(const Workload& workload, const Knobs& knobs, const cpu::Microkernels& microkernels) {
  return plan_for<cpu::TopK>(top_k_shape(workload.anchor()), fusion_of(workload).after, sharing_of(knobs),
                             microkernels);
}

}  // namespace

Implementation cpu_top_k(const KernelProvider& provider) {
  return with_further_outputs(
      implement(provider, {.summary = "one pass over each line, with a heap of the best so far",
                           .flops_a_ns = 2,
                           .prepare = prepare_top_k}));
}

}  // namespace temper::inline schedules
